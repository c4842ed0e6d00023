"""The shape of the packages, where import-linter cannot state it."""

from graphlib import TopologicalSorter

import grimp
import pytest

from tests.support import ROOT

PACKAGES = ("attest", "policies", "provenance", "verifier")


@pytest.mark.parametrize("package", PACKAGES)
def test_a_package_has_at_most_ten_modules_at_its_top(package):
    modules = [path.name for path in (ROOT / package).glob("*.py") if not path.name.startswith("__")]
    assert 0 < len(modules) <= 10, modules


def test_no_module_imports_itself_by_any_path():
    """Imports inside functions and those for type checkers count too."""
    graph = grimp.build_graph(*PACKAGES, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert set(TopologicalSorter(imports).static_order()) == graph.modules  # a CycleError names the circle
