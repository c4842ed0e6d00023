"""Tests mirror the source, and share code through `tests.support` alone."""

import ast
from pathlib import Path

import pytest

from tests.support import ROOT

TESTS = ROOT / "tests"
PACKAGES = ("attest", "policies", "provenance", "verifier")
EXAMPLES = {path.stem for path in ROOT.glob("examples/*.py")}


def forbidden_imports(code):
    names = []
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            names += [f"{'.' * node.level}{node.module or ''}.{alias.name}" for alias in node.names]
    others = {"", "tests", "examples", "benchmarks", "fuzz", *EXAMPLES}
    return [name for name in names if name.split(".")[0] in others and not f"{name}.".startswith("tests.support.")]


@pytest.mark.parametrize(
    "code",
    ["import examples.vqe", "def f():\n from benchmarks import x", "from . import x", "from tests.conftest import x"],
)
def test_a_forbidden_import_is_seen(code):
    assert forbidden_imports(code)


def test_tests_import_only_shared_support():
    found = {path.relative_to(ROOT).as_posix(): forbidden_imports(path.read_bytes()) for path in TESTS.rglob("*.py")}
    assert {path: names for path, names in found.items() if names} == {}, "Move what is shared to tests/support."


def test_each_folder_of_tests_mirrors_the_source():
    folders = {path.parent.relative_to(TESTS) for path in TESTS.rglob("test_*.py")}
    stray = {folder for folder in folders if not (ROOT / folder).is_dir()}
    assert stray == {Path("releases")}, "Name a folder of tests as the package that it tests."


def test_no_folder_of_tests_shadows_a_package():
    """With an `__init__.py` all the way up, pytest imports tests/attest as `tests.attest`."""
    folders = {ROOT / folder for path in TESTS.rglob("test_*.py") for folder in path.relative_to(ROOT).parents[:-1]}
    assert [folder for folder in folders if not (folder / "__init__.py").exists()] == []
    assert not any(Path(__import__(name).__file__).is_relative_to(TESTS) for name in PACKAGES)
