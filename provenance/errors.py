"""The errors that qattest raises. Each message is complete: it is shown as it is, with no traceback."""


class QattestError(Exception):
    """Base of every error: says what was expected, what was found and what to do next."""


class InputError(QattestError, ValueError):
    """A file, setting or piece of evidence is malformed, ambiguous or unsupported."""


class LimitError(InputError):
    """An input is past one of the limits stated in docs/limits.md."""
