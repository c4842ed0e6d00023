"""Which account the jobs of a block of code use, and whether it waits for them."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass


@dataclass
class Connection:
    service: object = None
    account: str | None = None
    wait: bool = True


_current: ContextVar[Connection] = ContextVar("connection")


@contextmanager
def using(service: object = None, *, account: str | None = None, wait: bool = True) -> Iterator[None]:
    """Within the block, a provider's devices come from this `service` of its client, or this saved account.

    With neither, the client's default account is opened when it is first needed.
    """
    token = _current.set(Connection(service, account, wait))
    try:
        yield
    finally:
        _current.reset(token)


def current() -> Connection:
    return _current.get(Connection())
