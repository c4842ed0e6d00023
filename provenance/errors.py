"""Every error that qattest raises. Each message is complete: it is shown as it is, with no traceback.

Inside a verifier's check, an InputError blocks, unless it is a LimitError. Any other error holds.
"""


class QattestError(Exception):
    """The base of every error that qattest raises.

    Each says what was expected, what was found and what to do next.
    """


class UsageError(QattestError):
    """What the auditor passed in cannot be used, so no verdict is given."""


class InputError(QattestError, ValueError):
    """A file, setting or piece of evidence is malformed, ambiguous or unsupported."""


class EvidenceError(InputError):
    """Evidence is not what it claims to be."""


class UnloggedError(InputError):
    """A grant still waits for its identity's signature. A verifier turns this into a hold."""


class MisfitError(InputError):
    """A calibration says nothing about this batch. A verifier turns this into a hold."""


class DirectionsError(InputError):
    """A table determines fewer directions than were asked for: only `found`."""

    found = 0


class MalformedTableError(InputError):
    """A file is no table, under one reading of its quotes."""


class RefusedOperationError(InputError):
    """An operation has no canonical form. The message names it."""


class LimitError(InputError):
    """An input is past a limit. Each page of the docs states its own."""


class TooWideError(LimitError):
    """A feature map is above the simulable width."""


class NotAGateError(QattestError):
    """An operation is not unitary, so it can be neither a gate nor in the body of one."""


class UndecidedError(QattestError):
    """A method of comparing circuits cannot answer. The message says why, as a clause."""


class DependencyError(QattestError):
    """A library is too old, or a private part of it has changed. The message names the library's version."""


class ServiceError(QattestError):
    """A login, log, timestamp authority or key service failed. Trying again later may work."""


class ProviderError(QattestError):
    """A provider gave no usable answer. `status` is its HTTP status, or None if it gave no answer at all."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status

    @property
    def refused(self) -> bool:
        """Whether it is certain that the request had no effect."""
        return self.status is not None and 400 <= self.status < 500 and self.status != 408


class WireError(QattestError):
    """A provider has a job in a form that this version cannot read. That is no evidence against it."""


class Pending(QattestError):
    """Jobs are still with the provider. The run stays open, to be resumed."""


OUT_OF_MEMORY = "This machine ran out of memory. Close other programs, or use a machine with more."


def explain(error: Exception) -> str:
    """Why evidence could not be read. Only an InputError is sure to make sense without its type."""
    if isinstance(error, MemoryError):
        return OUT_OF_MEMORY
    return str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
