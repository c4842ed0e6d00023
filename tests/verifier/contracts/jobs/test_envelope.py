import json

import numpy as np
import pytest
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import Parameter
from qiskit.primitives import BackendEstimatorV2
from qiskit.quantum_info import SparsePauliOp
from qiskit_aer import AerSimulator
from qiskit_aer.primitives import EstimatorV2, SamplerV2
from qiskit_ibm_runtime.fake_provider import FakeManilaV2

import attest
import provenance
import verifier
from provenance.errors import UsageError
from tests.support.hardware import Replay, records, shots_of, sign_records
from tests.support.jobs import blind, found
from tests.support.results import approve

SHOTS = 4096
pytestmark = pytest.mark.filterwarnings("ignore:.*no signal to check")


@pytest.fixture(scope="module")
def device():
    return FakeManilaV2()


def ghz(padding=None):
    circuit = QuantumCircuit(3, 3)
    circuit.rz(np.pi / 2, 0)
    circuit.sx(0)
    circuit.cx(0, 1)
    circuit.cx(1, 2)
    if padding:
        padding(circuit)
    circuit.measure(range(3), range(3))
    return circuit


def mixed(good, seed=0):
    """Shots of a GHZ state, of which all but the share `good` are uniform."""
    random = np.random.default_rng(seed)
    ideal, junk = np.repeat(random.integers(2, size=(SHOTS, 1)), 3, axis=1), random.integers(2, size=(SHOTS, 3))
    return np.where(random.random((SHOTS, 1)) < good, ideal, junk)


def properties(device, factor):
    found = json.loads(json.dumps(device.properties().to_dict(), default=str))
    for values in (*found["qubits"], *(gate["parameters"] for gate in found["gates"])):
        for each in values:
            each["value"] = min(0.45, each["value"] * factor) if each["name"].endswith("error") else each["value"]
    return found


def replayed(bench, tables, circuit=None, name="fake_manila", calibration=None, **given):
    with bench.run(f"run-{len(list(bench.folder.iterdir()))}") as run:
        run.wrap(Replay(name, tables, calibration)).run([circuit or ghz()] * len(tables)).result()
    return bench.verify(run.path, **given)


def test_honest_counts_are_plausible_with_their_band(bench, device):
    with bench.run() as run:
        run.wrap(SamplerV2.from_backend(device, seed=1)).run([ghz()], shots=SHOTS).result()
    verdict = bench.verify(**approve(bench, [ghz()]))
    assert verdict.decision == "allow", verdict.findings
    assert (verdict.coverage.pubs, verdict.coverage.checked) == (1, 1)
    (shown,) = verdict.envelope
    assert shown.status == "plausible"
    assert shown.band[0] < shown.seen < min(shown.band[1], shown.ideal)
    assert blind(verdict, "simulated with the device's noise")
    assert json.loads(json.dumps(verdict.to_dict()))["envelope"][0]["seen"] == shown.seen


@pytest.mark.parametrize("table", [mixed(0), mixed(0.85) ^ [0, 0, 1], mixed(0) * 0, mixed(1)])
def test_junk_another_circuit_and_noiseless_counts_hold(bench, table):
    verdict = replayed(bench, [table])
    found(verdict, "hold", "do not fit their circuit")
    assert verdict.coverage.checked == 0
    assert verdict.envelope[0].status == "misfit"


def test_a_job_is_pooled(bench):
    tables = [mixed(1, seed)[:200] for seed in range(40)]
    assert replayed(bench, tables[:1]).decision == "allow"
    found(replayed(bench, tables), "hold", "over all of job")


def test_uniform_ideal_counts_are_no_evidence(bench):
    circuit = QuantumCircuit(3, 3)
    circuit.sx(range(3))
    circuit.measure(range(3), range(3))
    verdict = replayed(bench, [mixed(0)], circuit)
    assert verdict.coverage.checked == 0
    assert blind(verdict, "no evidence of the circuit")
    assert verdict.envelope[0].status == "powerless"


def pulses(circuit):
    for _ in range(600):
        circuit.x(range(3))


def gates(circuit):
    for _ in range(40):
        for pair in ((0, 1), (0, 1), (1, 2), (1, 2)):
            circuit.cx(*pair)


def waiting(circuit):
    circuit.delay(100, range(3), "us")


@pytest.mark.parametrize("padding", [pulses, gates, waiting])
def test_padding_buys_nothing(bench, padding):
    given = approve(bench, [ghz()])
    assert replayed(bench, [mixed(0.85)], **given).coverage.checked == 1
    for good in (0.25, 0):
        assert replayed(bench, [mixed(good)], ghz(padding), **given).coverage.checked == 0


def test_a_qubit_that_relaxes_past_junk_is_unchecked_and_no_misfit(bench):
    circuit = QuantumCircuit(1, 1)
    circuit.x(0)
    circuit.delay(130, 0, "us")  # about its T1
    circuit.measure(0, 0)
    table = (np.arange(SHOTS) < 0.37 * SHOTS)[:, None]
    verdict = replayed(bench, [table], circuit)
    assert (verdict.decision, verdict.coverage.checked) == ("allow", 0)
    assert replayed(bench, [table], circuit, **approve(bench, [circuit])).decision == "hold"


def test_one_fault_may_turn_every_bit_to_zero(bench):
    circuit = QuantumCircuit(5, 5)
    circuit.x(0)
    circuit.cx(range(4), range(1, 5))
    circuit.measure(range(5), range(5))
    table = np.random.default_rng(0).random((SHOTS, 5)) > 0.03
    for share, decision in ((0.01, "allow"), (0.12, "hold")):
        table[: int(share * SHOTS)] = 0
        assert replayed(bench, [table], circuit).decision == decision


def test_a_few_cancelling_gates_move_no_band(bench):
    circuit = ghz(lambda circuit: circuit.cx([0, 1, 1, 0], [1, 2, 2, 1]))
    plain, padded = (replayed(bench, [mixed(0.85)], each).envelope[0] for each in (ghz(), circuit))
    assert padded.band == pytest.approx(plain.band)


def test_a_warning_comes_before_a_job_with_no_signal(bench, recwarn):
    replayed(bench, [mixed(0.85)])
    assert not recwarn.list
    with bench.run() as run, pytest.warns(UserWarning, match="leave no signal to check"):
        run.wrap(Replay("fake_manila", [mixed(0)])).run([ghz(gates)])


def test_the_report_and_terminal_show_the_band(bench, cli):
    with bench.run() as run:
        run.wrap(Replay("fake_manila", [mixed(0.85), mixed(0)])).run([ghz(), ghz()]).result()
    page = verifier.make_report(bench.path, signer=bench.public).html
    assert "Of 2 values, 1 fell outside" in page
    assert page.count('<circle class="outside"') == 1
    assert "(outside the band)" in cli("verify", bench.path, "--signer", bench.public).stdout


@pytest.mark.parametrize("factor", [1e-3, 3, 30])
def test_the_operators_calibration_moves_no_band(bench, device, factor):
    for good in (0, 0.25, 1):
        found(replayed(bench, [mixed(good)], calibration=properties(device, factor)), "hold", "do not fit")


def test_a_dismal_calibration_or_unknown_name_costs_coverage(bench, device):
    assert replayed(bench, [mixed(0.85)], calibration=properties(device, 1)).coverage.checked == 1
    assert replayed(bench, [mixed(0.85)], calibration=properties(device, 30)).coverage.checked == 0
    for name in ("fake_atlantis", "fake_../manila", "fake_armonk"):
        verdict = replayed(bench, [mixed(0.85)], name=name, calibration=properties(device, 1))
        assert verdict.coverage.checked == 0


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_auditors_calibration_is_preferred(bench, device, encoding):
    with bench.run() as run:
        run.wrap(Replay("fake_manila", [mixed(0.85)])).run([ghz()]).result()
    path = bench.folder / "properties.json"
    path.write_text(json.dumps(properties(device, 1)), encoding)
    assert any("the auditor's calibration" in each.message for each in bench.verify(calibration=path).passed)
    path.write_text(json.dumps(properties(device, 0.05)), encoding)
    found(bench.verify(calibration=path), "hold", "the auditor's calibration")
    path.write_text('{"qubits": []}', encoding)
    with pytest.raises(UsageError, match="lacks a backend_name"):
        bench.verify(calibration=path)


@pytest.mark.parametrize("aer", [True, False])
def test_estimates_fit_and_cannot_pass_the_ideal(bench, device, aer):
    source = QuantumCircuit(2)
    source.ry(Parameter("a"), 0)
    source.cx(0, 1)
    isa = transpile(source, device, seed_transpiler=1)
    observable = SparsePauliOp(["ZI", "XX", "II"], [1, 0.5, -2]).apply_layout(isa.layout)
    estimator = (
        EstimatorV2.from_backend(device) if aer else BackendEstimatorV2(backend=AerSimulator.from_backend(device))
    )
    with bench.run() as run:
        for angle in (0.5, -np.arctan(2)):  # at the second, the ideal value is that of junk
            run.wrap(estimator).run([(isa, observable, [angle])], precision=0.01).result()
    verdict = bench.verify()
    assert (verdict.decision, verdict.coverage.checked) == ("allow", 2), verdict.findings
    for value in (-2, np.cos(0.5) + 0.5 * np.sin(0.5) - 2 + 0.08):

        def change(forgery, value=value):
            raw = forgery["job-000001"].array("results")
            raw[:8] = np.array([value], "<f8").view(np.uint8)
            forgery["job-000001"].set_array("results", raw)

        assert bench.verify(bench.forge(change)).decision != "allow"


def test_a_noisy_kernel_is_plausible_by_default_and_a_padded_one_is_not(bench):
    plain = provenance.feature_map("z", 1)
    padded = plain.copy()
    padded.x([0] * 2000)
    given, verdicts = approve(bench, [plain]), []
    for name, circuit in (("plain", plain), ("padded", padded)):
        with bench.run(name) as run:
            kernel = attest.AttestedKernel(run, circuit, shots=512, backend="fake_armonk", optimization_level=0, seed=1)
            kernel.evaluate([[0.1], [0.2], [1.7]])
        verdicts.append(bench.verify(run.path, **given))
    assert (verdicts[0].decision, verdicts[0].coverage.checked) == ("allow", 1), verdicts[0].findings
    found(verdicts[1], "hold", "gates that the circuit does not need")


def test_real_kernel_entries_fit_and_a_small_change_is_caught(bench, shared_data):
    entries = records(shared_data, "kernel")[:8]
    verdict = bench.verify(sign_records(entries, bench.path, bench.key))
    assert (verdict.decision, verdict.coverage.checked) == ("allow", 8), verdict.findings
    table = np.random.default_rng(0).permutation(shots_of(entries[5]["counts"]))
    table[:21] = 0
    circuit = provenance.load_qasm(entries[5]["qasm"])
    found(replayed(bench, [table], circuit, "fake_fez"), "hold", "all-zero shots")
