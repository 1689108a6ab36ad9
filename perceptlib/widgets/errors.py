"""Format errors and messages for a page, whose reader may not program."""

import logging
from collections.abc import Callable, Mapping

from perceptlib.errors import Hint, InputError, Message

#: For each ``Hint.option`` that a page has a control for: a sentence, or a function that returns one.
OptionHints = Mapping[str, str | Callable[[Hint], str]]


def format_error(error: Exception | str, option_hints: OptionHints | None = None) -> str:
    """Return the text of an error or a message, without its Python-only advice.

    Parameters
    ----------
    error : Exception or str
        An ``InputError`` or a ``Message`` is formatted from its problem and hints. Any other string or
        ``ValueError`` is returned as it is. Any other exception is a bug, and its traceback is logged.
    option_hints : mapping, optional
        The page's replacement for a hint, by ``Hint.option``. Other hints with an option or with code
        are omitted.

    Returns
    -------
    str
        Plain text, not yet escaped for HTML.
    """
    if not isinstance(error, ValueError | str):
        logging.getLogger("perceptlib").error("Unexpected error on the page", exc_info=error)
        return f"That failed, through a fault in perceptlib ({type(error).__name__}). Try another setting."
    message = error.message if isinstance(error, InputError) else error
    if not isinstance(message, Message):
        return str(message)
    sentences = [message.problem]
    for hint in message.hints:
        if hint.option and option_hints and hint.option in option_hints:
            replacement = option_hints[hint.option]
            sentences.append(replacement(hint) if callable(replacement) else replacement)
        elif not hint.option and not hint.code:
            sentences.append(hint.text)
    return " ".join(dict.fromkeys(sentences))
