"""Progress bars on standard error, shown only on a terminal."""

import sys
from collections.abc import Iterable
from typing import TypeVar

T = TypeVar("T")


def track(items: Iterable[T], description: str, total: int | None = None) -> Iterable[T]:
    if not sys.stderr.isatty():
        return items
    from rich.console import Console
    from rich.progress import track as with_bar

    return with_bar(items, description, total, console=Console(stderr=True), transient=True)
