"""The HTML pages that need no kernel. Each is a macro of ``templates/pages.html.j2``."""

import jinja2
from tornado.web import RequestHandler

_ENVIRONMENT = jinja2.Environment(loader=jinja2.PackageLoader("perceptlib.server"), autoescape=True)
_MACROS = _ENVIRONMENT.get_template("pages.html.j2").module


def render_page(macro_name: str, **macro_arguments: object) -> str:
    """Return the HTML of one macro. ``macro_arguments`` are escaped, unless marked as safe."""
    return str(getattr(_MACROS, macro_name)(**macro_arguments))


def send_page(handler: RequestHandler, macro_name: str, status: int = 200, **arguments: object) -> None:
    """Finish the response with a page that is neither cached nor framed by another site."""
    handler.set_status(status)
    handler.set_header("Cache-Control", "no-store")
    handler.set_header("Content-Security-Policy", "frame-ancestors 'self'")
    handler.finish(render_page(macro_name, **arguments))
