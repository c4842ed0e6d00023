"""Which account the jobs of a block of code use, and whether it waits for them."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from provenance.errors import InputError, ProviderError
from verifier.providers.ibm.api import bounded_waits, connect, instances


@dataclass
class Connection:
    service: Any = None
    account: str | None = None
    wait: bool = True


_current: ContextVar[Connection] = ContextVar("connection")


@contextmanager
def using(service: Any = None, *, account: str | None = None, wait: bool = True) -> Iterator[None]:
    """Within the block, backends named `ibm_...` come from this QiskitRuntimeService, or this saved account.

    With neither, the client's default account is opened when it is first needed.
    """
    token = _current.set(Connection(service, account, wait))
    try:
        yield
    finally:
        _current.reset(token)


def waits() -> bool:
    return _current.get(Connection()).wait


def service() -> Any:
    connection = _current.get(Connection())
    if connection.service is None:
        connection.service = connect(connection.account)
    return connection.service


def backend(name: str) -> Any:
    from qiskit.providers.exceptions import QiskitBackendNotFoundError
    from qiskit_ibm_runtime.exceptions import IBMError

    account = service()
    for api in instances(account):
        api.greet()
    try:
        with bounded_waits():
            device = account.backend(name)
            device.properties()
    except QiskitBackendNotFoundError:
        raise InputError(f"This IBM Quantum account has no backend {name}, or cannot reach it.") from None
    except IBMError as error:
        raise ProviderError(f"IBM Quantum did not describe {name} ({type(error).__name__}).") from None
    return device
