"""Writes reference/api.md from the docstrings of the public API: `python docs/generate.py`.

A name is public if it is in the `__all__` of one of `MODULES`. Its entry is its parameters and the first paragraph
of its docstring, so that paragraph must stand alone.
"""

import importlib
import inspect
from collections.abc import Callable, Iterator
from pathlib import Path

PAGE = Path(__file__).parent / "reference" / "api.md"
MODULES = [
    "attest",
    "attest.labels",
    "attest.ibm",
    "attest.drill",
    "verifier",
    "verifier.labels",
    "verifier.audit",
    "provenance",
]
# The classes that users make, with the methods that they call. Other classes are listed by name alone.
METHODS = {
    "Run": ["transpile", "declare", "wrap", "record", "conclude", "attest", "seal", "resume"],
    "AttestedKernel": [],
    "Auditor": ["audit"],
}
HEAD = """# Python API

`python docs/generate.py` writes this page from the docstrings. `help(NAME)` adds details, types and defaults.
A parameter that ends in `=` is optional; pass it by name."""


def parameters(thing: Callable[..., object]) -> Iterator[str]:
    for name, parameter in inspect.signature(thing).parameters.items():
        if parameter.kind is parameter.VAR_KEYWORD:
            yield f"**{name}"
        elif parameter.kind is parameter.VAR_POSITIONAL:
            yield f"*{name}"
        elif name != "self":
            yield name if parameter.default is parameter.empty else f"{name}="


def entry(name: str, thing: Callable[..., object]) -> str:
    text = inspect.cleandoc(thing.__doc__ or "")
    if not text or text.startswith(f"{name}("):  # A dataclass with no docstring gets its signature as one.
        raise ValueError(f"{name} is public, so it needs a docstring.")
    call = "" if inspect.isclass(thing) and name not in METHODS else f"({', '.join(parameters(thing))})"
    return f"- `{name}{call}`: " + " ".join(text.split("\n\n")[0].split())


def entries(module: str) -> Iterator[str]:
    loaded = importlib.import_module(module)
    for name in sorted(loaded.__all__):
        thing = getattr(loaded, name)
        if callable(thing):
            yield entry(name, thing)
            for method in METHODS.get(name, []):
                yield "  " + entry(method, getattr(thing, method))


def render() -> str:
    return "\n\n".join([HEAD, *(f"## {module}\n\n" + "\n".join(entries(module)) for module in MODULES)]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
