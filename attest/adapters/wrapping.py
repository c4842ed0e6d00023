"""`run.wrap`: the same object, with every job signed."""

import copy
import sys
from collections.abc import Callable
from typing import Any

from attest.adapters import watching
from attest.adapters.table import Adapter, adapters_of
from attest.adapters.tickets import Ticket
from attest.jobs.backends import backend_of, provider_of
from attest.jobs.ledger import JobWriter
from attest.jobs.starting import unwrapped, view
from provenance.errors import InputError


def wrap(run: JobWriter, target: Any) -> Any:
    """An instance of a subclass of the target's own class, which shares its state and so its options."""
    if not adapters_of(target):
        raise InputError(
            "run.wrap takes a V2 sampler or estimator, a backend, a PennyLane or Braket device, or a Cirq sampler; "
            f"found {type(target).__name__}."
        )
    return _wrapped(Ticket.of(run), target)


def _wrapped(ticket: Ticket, target: Any) -> Any:
    base: Any = getattr(target, "_unattested", type(target))

    class Attested(base):  # type: ignore[misc]
        _unattested = base

        def __copy__(self) -> Any:
            return view(Attested, dict(self.__dict__))

        def __deepcopy__(self, memo: dict[int, Any]) -> Any:  # scikit-learn's `clone` copies its estimators
            return view(Attested, copy.deepcopy(self.__dict__, memo))

        def __reduce_ex__(self, protocol: Any) -> Any:
            if _remote(self):
                raise InputError("This object holds an account's token, so it cannot be pickled. Use threads.")
            return (copy.copy, (unwrapped(self),)) if ticket.sealed else (_wrapped, (ticket, unwrapped(self)))

    for name, adapter in adapters_of(target).items():
        setattr(Attested, name, _signing(ticket, adapter))
    Attested.__name__ = Attested.__qualname__ = f"Attested{base.__name__}"
    return view(Attested, target.__dict__)


def _remote(target: Any) -> bool:
    return bool(provider_of(target) or provider_of(backend_of(target)))


def _signing(ticket: Ticket, adapter: Adapter) -> Callable[..., Any]:
    def method(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        bare = unwrapped(self)
        if adapter.name == "BackendV2" and watching.part_of_a_job(sys._getframe(1)):  # a primitive's, not the user's
            return bare.run(*args, **kwargs)
        if (run := ticket.run(paid=_remote(bare))) is None:
            return watching.outside(adapter, bare, getattr(bare, adapter.method), args, kwargs)
        watching.signed_by(run, bare)
        return adapter.sign(run, bare, *args, **kwargs)

    return method
