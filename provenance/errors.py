"""The errors that qattest raises. Each message is complete: it is shown as it is, with no traceback."""


class QattestError(Exception):
    """Base of every error: says what was expected, what was found and what to do next."""


class InputError(QattestError, ValueError):
    """A file, setting or piece of evidence is malformed, ambiguous or unsupported."""


class LimitError(InputError):
    """An input is past a limit. Each page of the docs states its own."""


def explain(error: Exception) -> str:
    """Why evidence could not be read. Only an InputError is sure to make sense without its type."""
    return str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
