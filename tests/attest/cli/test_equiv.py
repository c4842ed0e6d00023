import json

import pytest
from click.testing import CliRunner
from qiskit import qasm3
from qiskit.circuit.library import zz_feature_map

from attest.cli import main
from tests.support.equivalence_cases import compiled
from verifier.equivalence import layout_of


@pytest.fixture
def equiv(tmp_path):
    def run(reference, candidate, *options):
        paths = [tmp_path / "a.qasm", tmp_path / "b.qasm"]
        for path, circuit in zip(paths, (reference, candidate), strict=True):
            path.write_text(circuit if isinstance(circuit, str) else qasm3.dumps(circuit))
        return CliRunner().invoke(main, ["circuit", "equiv", *map(str, paths), *options])

    return run


def test_a_measured_circuit_needs_no_layout(equiv):
    circuit = zz_feature_map(12, entanglement="circular").measure_all(inplace=False)
    result = equiv(circuit, compiled(circuit))
    assert result.exit_code == 0, result.output
    assert result.stdout.startswith("EQUIVALENT  The circuits have the same distribution of outcomes")


def test_the_layout_options(equiv):
    circuit = zz_feature_map(4)
    isa = compiled(circuit, initial_layout=[20, 21, 22, 23])
    layout = layout_of(isa)
    assert equiv(circuit, isa).exit_code == 3
    assert equiv(circuit, isa, "--initial", "20,21,22,23", "--final", str(list(layout.final))).exit_code == 0
    assert equiv(circuit, isa, "--initial", "21 20 22 23").exit_code == 1
    for text in ("20,21", "a,b", "1,1,2,3"):
        assert equiv(circuit, isa, "--initial", text).exit_code == 2


def test_json_has_the_witness(equiv):
    result = equiv(zz_feature_map(3), zz_feature_map(3, reps=1), "--relation", "kernel", "--json")
    found = json.loads(result.stdout)
    assert (result.exit_code, found["status"], found["relation"]) == (1, "different", "kernel")
    assert len(found["witness"]["values"]) == 2


def test_a_bad_file_is_named(equiv):
    result = equiv(zz_feature_map(2), "not qasm")
    assert result.exit_code == 2
    assert "b.qasm" in result.stderr
