"""One split and width of the paper's quantum gate, through the example. The benchmark runs all of them."""

from tests.support.examples import run_example

EXPECTED = """\
condition        cells  decision  hash     Ksem     caught by
clean            1/1    allow     same     same
compiled         1/1    allow     changed  same
common unitary   1/1    allow     changed  same
RZ(0.02 x0)      1/1    block     changed  changed  approval
RZ(0.10 x0)      1/1    block     changed  changed  approval
two repetitions  1/1    block     changed  changed  approval
asymmetric       1/1    block     same     same     algebra + anchor
eroded diagonal  1/1    block     same     same     algebra + anchor
PSD-preserving   1/1    block     same     same     anchor
256 shots        1/1    allow     same     same
1024 shots       1/1    allow     same     same
"""


def test_the_gate_on_real_flows(shared_data, capsys):
    flows = shared_data / "cicids2017" / "cicids_sample.csv"
    run_example("quantum_gate", flows, "--splits=1", "--qubits=4", "--shot-rows=16")
    assert capsys.readouterr().out == EXPECTED
