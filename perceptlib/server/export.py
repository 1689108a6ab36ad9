"""Export the lessons as HTML files that need no kernel, no script and no network."""

import base64
import re
from html import escape
from importlib.resources import files
from pathlib import Path

import nbformat
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from latex2mathml.converter import convert
from nbclient import NotebookClient
from nbconvert.filters.markdown_mistune import IPythonRenderer, MarkdownWithMath
from nbformat import NotebookNode

from perceptlib.io.serialization import write_atomically
from perceptlib.server import TEMPLATE_DIRECTORY
from perceptlib.server.pages import render_page

_STYLESHEETS = (
    TEMPLATE_DIRECTORY / "page.css",
    files("perceptlib") / "server/templates/export.css",
    files("perceptlib") / "widgets/style.css",
)
_SETUP_CODE = "from perceptlib.widgets import static_html; static_html.enable_static_display()"
#: The heading in the ``export_index`` macro, which identifies an index page from an earlier export.
_LIVE_HEADING = '<h2 id="live">'


def export_lessons(notebook_directory: Path, output_directory: Path) -> Path:
    """Execute each ``lesson*.ipynb`` of ``notebook_directory``, and write it to ``output_directory``.

    Returns
    -------
    pathlib.Path
        The index page.

    Raises
    ------
    FileNotFoundError
        If there is no lesson.
    FileExistsError
        If ``output_directory`` has an ``index.html`` that is not from an earlier export.
    """
    lesson_paths = sorted(notebook_directory.glob("lesson*.ipynb"))
    if not lesson_paths:
        raise FileNotFoundError(f"{notebook_directory} holds no lesson*.ipynb.")
    output_directory.mkdir(parents=True, exist_ok=True)
    index_path = output_directory / "index.html"
    if index_path.exists() and _LIVE_HEADING not in index_path.read_text("utf-8", errors="replace"):
        raise FileExistsError(f"{index_path} is not from an earlier export. Export to another directory.")
    renderer = _MathMLRenderer(escape=False, embed_images=True, path=str(notebook_directory))
    markdown_parser = MarkdownWithMath(renderer)
    lesson_links, page_names = [], {"index", *(lesson_path.stem for lesson_path in lesson_paths)}
    for lesson_path in lesson_paths:
        print(f"Running {lesson_path.name}", flush=True)
        notebook = nbformat.read(lesson_path, as_version=4)
        title = notebook.metadata.get("title", lesson_path.stem)
        cells = _execute_notebook(notebook, notebook_directory)
        body_html = _rewrite_links(
            "\n".join(_render_cell(cell, markdown_parser) for cell in cells), page_names
        )
        _write_page(
            output_directory / f"{lesson_path.stem}.html", title, render_page("export_notice") + body_html
        )
        lesson_links.append(f"- [{title}]({lesson_path.stem}.html)")
    index_source = render_page("export_index", links="\n".join(lesson_links))
    _write_page(index_path, "perceptlib", _render_markdown(index_source, markdown_parser))
    return index_path


def _execute_notebook(notebook: NotebookNode, working_directory: Path) -> list[NotebookNode]:
    """Return the executed cells of ``notebook``, with widgets displayed as static HTML."""
    notebook.cells.insert(0, nbformat.v4.new_code_cell(_SETUP_CODE))
    # Only this interpreter's kernel is used, because an installed one may lack perceptlib.
    kernel_manager = AsyncKernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
    kernel_arguments = ["--log-level=CRITICAL"]
    client = NotebookClient(
        notebook, kernel_manager, store_widget_state=False, extra_arguments=kernel_arguments
    )
    try:
        return client.execute(cwd=working_directory, cleanup_kc=True).cells
    finally:
        # nbclient handles SIGINT by setting this attribute, and then reports a dead kernel.
        if hasattr(client, "_async_cleanup_kernel_future"):
            raise KeyboardInterrupt


def _render_cell(cell: NotebookNode, markdown: MarkdownWithMath) -> str:
    """Return the HTML of a Markdown cell, or of a code cell's outputs."""
    if cell.cell_type == "markdown":
        return _render_markdown(cell.source, markdown)
    fragments = (_render_output(output, markdown) for output in cell.get("outputs", []))
    return "".join(map('<div class="jp-OutputArea-output jp-RenderedHTMLCommon">{}</div>'.format, fragments))


def _render_output(output: NotebookNode, markdown: MarkdownWithMath) -> str:
    """Return the HTML of an output's richest MIME type. Standard error is omitted."""
    if output.output_type == "stream":
        return f"<pre>{escape(output.text)}</pre>" if output.name == "stdout" else ""
    if "text/html" in output.data:
        return output.data["text/html"]
    if "text/markdown" in output.data:
        return _render_markdown(output.data["text/markdown"], markdown)
    for mime_type in ("image/svg+xml", "image/png"):
        if mime_type in output.data:
            image = output.data[mime_type]  # a notebook stores PNG as base64, and SVG as text
            image_base64 = image if mime_type == "image/png" else base64.b64encode(image.encode()).decode()
            return f'<img alt="Figure" src="data:{mime_type};base64,{image_base64}">'
    return f"<pre>{escape(output.data['text/plain'])}</pre>"


class _MathMLRenderer(IPythonRenderer):
    """A Markdown renderer that converts LaTeX to MathML, which browsers display without a script."""

    def inline_html(self, html: str) -> str:
        """Return raw HTML unchanged."""
        return html  # the base class parses the fragment for images, which closes an open <details>

    block_html = inline_html

    def inline_math(self, body: str) -> str:
        """Convert an inline formula."""
        return convert(body)

    def block_math(self, body: str) -> str:
        """Convert a displayed equation."""
        return f'<span class="pl-equation">{convert(body, display="block")}</span>'


def _render_markdown(source: str, markdown: MarkdownWithMath) -> str:
    """Return ``source`` as HTML, in the element that Jupyter's styles expect."""
    return f'<div class="jp-RenderedHTMLCommon jp-RenderedMarkdown">{markdown.render(source)}</div>'


def _rewrite_links(html: str, page_names: set[str]) -> str:
    """Point links to exported notebooks at their pages, and other notebook links at the index's note."""

    def rewrite_link(match: re.Match[str]) -> str:
        stem, fragment = match.groups()
        return f'href="{stem}.html{fragment}"' if stem in page_names else 'href="index.html#live"'

    return re.sub(r'href="([\w-]+)\.ipynb([^"]*)"', rewrite_link, html)


def _write_page(path: Path, title: str, body_html: str) -> None:
    """Write one page with its stylesheets inline."""
    css = "\n".join(stylesheet.read_text("utf-8") for stylesheet in _STYLESHEETS)
    write_atomically(path, render_page("export_document", title=title, style=css, body=body_html).encode())
