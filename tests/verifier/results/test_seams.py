"""Frauds that pass one of approval, recomputation and derivation by leaning on another. Each has an honest twin."""

import math
import sys

import numpy as np
import pytest
from qiskit import QuantumCircuit, generate_preset_pass_manager
from qiskit.circuit import Clbit, Parameter
from qiskit.circuit.library import PauliEvolutionGate, efficient_su2
from qiskit.primitives import BackendSamplerV2, StatevectorEstimator, StatevectorSampler
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import SparsePauliOp
from qiskit_aer import AerSimulator
from qiskit_aer.primitives import EstimatorV2 as AerEstimator

from policies.policy import Tolerances
from provenance import circuit_digest
from tests.support.jobs import found
from tests.support.results import (
    ANGLES,
    ANSATZ,
    COST,
    H2,
    QAOA,
    THETA,
    approve,
    cost_policy,
    energy_policy,
    estimate,
    exactly,
    from_trial,
    recomputed,
    sample,
    tampered,
    truth,
)
from verifier.recomputation import Recomputer

TRUE = exactly(ANSATZ, H2, THETA)


def test_a_gate_too_small_to_block_moves_no_result_out_of_its_interval(bench):
    widths = []
    for angle in (0, 1e-6):
        nudged = ANSATZ.copy()
        nudged.ry(angle, 0)
        with bench.run(f"run{len(widths)}") as run:
            run.conclude("energy", estimate(run, circuit=nudged), observable=H2)
        result = recomputed(bench.verify(run.path, **energy_policy(bench, f"values = {THETA}")), TRUE)
        widths.append(result.interval[1] - result.interval[0])
    assert abs(result.value - TRUE) > widths[0] / 2


@pytest.mark.parametrize("nudge", [0, 2e-5])
def test_a_declared_source_that_is_simulated_moves_no_result_out_of_its_interval(bench, monkeypatch, nudge):
    """Only the source is simulated, as if what ran were too wide. The operator hides rounding between the two."""
    approved, source = QuantumCircuit(3), QuantumCircuit(3)
    for circuit, angle in ((approved, 0), (source, nudge)):
        circuit.h([1, 2])
        for step in range(100):
            circuit.ry(0.012 + angle, 0)
            circuit.cy(1 + step % 2, 0)
    true, said = (exactly(circuit, SparsePauliOp("IIZ")) for circuit in (approved, source))
    with bench.run() as run:
        approved.barrier()
        estimator = run.wrap(tampered(StatevectorEstimator, lambda r: r[0].data.evs.fill(said)))
        estimator.run([(run.declare(approved, source), "IIZ")], precision=0.02).result()
        run.conclude("energy", observable="IIZ")
    model, ran = Recomputer._model, circuit_digest(approved)
    monkeypatch.setattr(Recomputer, "_model", lambda self, at, *rest: None if at == ran else model(self, at, *rest))
    policy = energy_policy(bench, circuit=approved, observable=SparsePauliOp("IIZ"))
    result = recomputed(bench.verify(**policy), true)
    margin = 0.02 * math.sqrt(2 * math.log(2 / Tolerances().level))
    assert result.ideal == pytest.approx(said) and result.interval[1] - said >= margin + abs(true - said)


def test_a_cvar_is_taken_from_the_owners_end(bench, cli):
    for name, best in (("run", "max"), ("low", "min")):
        with bench.run(name) as run:
            sample(run)
            run.conclude("cost", objective=COST, cvar=0.5, best=best)
    lowest, highest = cost_policy(bench, "cvar = 0.5"), from_trial(bench, cli)
    recomputed(bench.verify(run.path, **lowest), truth(0.5))
    recomputed(bench.verify(**highest))
    found(bench.verify(**lowest), "block", 'best = "max"')
    found(bench.verify(run.path, **highest), "block", 'best = "min"')


@pytest.mark.parametrize("moved", [0, 150])
def test_a_cvar_from_a_noisy_device_spans_the_ideal_value(bench, moved):
    from qiskit_ibm_runtime.fake_provider import FakeManilaV2

    def steer(result):
        result[0].data.meas.array[:moved] = 0

    device = FakeManilaV2()
    with bench.run() as run:
        isa = run.transpile(QAOA.measure_all(inplace=False), device, seed_transpiler=1)
        sampler = run.wrap(tampered(BackendSamplerV2, steer, backend=device, options={"seed_simulator": 1}))
        sampler.run([(isa, ANGLES)], shots=8000).result()
        run.conclude("cost", objective=COST, cvar=0.9)
    (result,) = bench.verify(**cost_policy(bench)).results
    assert result.evidence == ("plausible",) and result.interval[0] <= truth(0.9) < result.value


@pytest.mark.parametrize("sampled", [False, True])
def test_with_no_approved_circuit_a_sum_is_still_of_one_state(bench, sampled):
    signs = {"ZZ": 1, "ZX": 1, "XZ": -1, "XX": 1}
    for name, angles in (("run", [np.pi / 4] * 4), ("four", [0, 1.57, 1.57, 0])):
        with bench.run(name) as run:
            for label, angle in zip(signs, angles, strict=True):
                circuit = QuantumCircuit(2)
                circuit.h(0)
                circuit.cx(0, 1)
                circuit.ry(angle, 0)
                if sampled:
                    for qubit in (qubit for qubit in (0, 1) if label[1 - qubit] == "X"):
                        circuit.h(qubit)
                    run.wrap(StatevectorSampler(seed=1)).run([circuit.measure_all(inplace=False)], shots=2000).result()
                else:
                    estimate(run, label, circuit, [])
                run.conclude(label, observable=label)
            value = run.conclude("chsh", sum_of=signs)
    text = "".join(f"[results.{label}]\nobservable = '{label}.json'\n" for label in signs)
    text += "[results.chsh]\nsum_of = {ZZ = 1, ZX = 1, XZ = -1, XX = 1}"
    policy = approve(bench, [], text, **{label: SparsePauliOp(label) for label in signs})
    recomputed(bench.verify(**policy), 8**0.5)
    assert value > 3.99
    found(bench.verify(run.path, **policy), "hold", "in one state")


@pytest.mark.parametrize(("shift", "decision"), [(0, "allow"), (-0.18, "hold")])
def test_a_loose_precision_widens_nothing_for_a_pub_either(bench, shift, decision):
    with bench.run() as run:
        estimator = run.wrap(tampered(StatevectorEstimator, lambda r: r[0].data.evs.fill(TRUE + shift)))
        estimator.run([(ANSATZ, H2, THETA)], precision=1).result()
    assert bench.verify(**approve(bench, [ANSATZ])).decision == decision
    assert bench.verify(**approve(bench, [ANSATZ], "[bounds]\nmax_precision = 1"))


def test_the_owners_precision_serves_a_small_observable(bench, cli):
    small = SparsePauliOp(["ZZ", "XX"], [0.02, 0.03])
    with bench.run() as run:
        value = estimate(run, small, default_precision=0.004, seed=3)
        run.conclude("energy", value, observable=small)
    recomputed(bench.verify(**from_trial(bench, cli)), exactly(ANSATZ, small, THETA))


def test_an_estimator_that_samples_a_reset_is_not_taken_for_exact(bench):
    circuit = QuantumCircuit(2)
    circuit.ry(1.1, 0)
    circuit.cx(0, 1)
    circuit.reset(0)
    with bench.run() as run:
        job = run.wrap(AerEstimator(options={"run_options": {"seed_simulator": 1}})).run([(circuit, "ZI")])
        run.conclude("z", job.result()[0].data.evs, observable="ZI")
    recomputed(bench.verify(), np.cos(1.1))


def test_a_bit_that_no_register_holds_is_no_reading(bench):
    circuit = QuantumCircuit(2, 1)
    circuit.add_bits([Clbit()])
    circuit.x([0, 1])
    circuit.measure([0, 1], [0, 1])
    with bench.run() as run:
        run.wrap(BackendSamplerV2(backend=AerSimulator())).run([circuit]).result()
        assert run.conclude("first", objective="IZ") == -1
        with pytest.raises(ValueError, match="No job"):
            run.conclude("second", objective="ZI")


def test_a_measurement_in_a_box_vouches_for_no_other_qubit(bench):
    approved = QuantumCircuit(2, 1)
    approved.ry(0.7, 1)
    with approved.box():
        approved.measure(0, 0)
    flipped = approved.copy()
    flipped.x(1)

    class Unboxing(StatevectorEstimator):
        def run(self, pubs, **options):
            bare = pubs[0].circuit.copy()
            bare.data = [item for item in bare.data if not item.clbits]
            return super().run([(bare, "ZI")])

    for name, circuit in (("run", approved), ("flipped", flipped)):
        with bench.run(name) as run:
            run.wrap(Unboxing()).run([(circuit, "ZI")]).result()
            run.conclude("energy", observable="ZI")
    policy = energy_policy(bench, circuit=approved, observable=SparsePauliOp("ZI"))
    recomputed(bench.verify(**policy), np.cos(0.7))
    found(bench.verify(run.path, **policy), "block", "is not equivalent")


def test_a_result_may_rest_on_the_one_row_that_a_gradient_did_not_shift(bench):
    approved, free = QuantumCircuit(1), QuantumCircuit(1)
    for circuit, (first, second) in ((approved, [Parameter("t")] * 2), (free, map(Parameter, "ab"))):
        circuit.ry(first, 0)
        circuit.rx(second, 0)
    for name, row in (("run", 0), ("shifted", 1)):
        with bench.run(name) as run:
            values = estimate(run, "Z", free, [[0.4, 0.4], [0.4 + np.pi / 2, 0.4]])
            run.conclude("energy", values[row], observable="Z")
    policy = energy_policy(bench, circuit=approved, observable=SparsePauliOp("Z"))
    recomputed(bench.verify(**policy), np.cos(0.4) ** 2)
    found(bench.verify(run.path, **policy), "hold", "not shown to prepare the state")


def test_bases_that_a_pass_manager_hid(bench):
    ansatz, values = efficient_su2(4, reps=1), np.linspace(0.1, 2, 16)
    operator, circuits = SparsePauliOp(["XZXZ", "ZZZZ"], [0.5, 1]), [ansatz.copy(), ansatz.copy()]
    circuits[0].h([1, 3])
    manager = generate_preset_pass_manager(2, GenericBackendV2(5, seed=1), seed_transpiler=1)
    with bench.run() as run:
        compiled = manager.run([circuit.measure_all(inplace=False) for circuit in circuits])
        run.wrap(StatevectorSampler(seed=1)).run([(isa, values) for isa in compiled]).result()
        run.conclude("energy", observable=operator)
    policy = energy_policy(bench, circuit=ansatz, observable=operator)
    recomputed(bench.verify(**policy), exactly(ansatz, operator, values))


def test_a_compiled_circuit_that_is_approved_does_not_block_a_result_on_its_source(bench):
    with bench.run() as run:
        isa = run.transpile(ANSATZ, GenericBackendV2(2, seed=1), initial_layout=[1, 0])
        run.conclude("energy", estimate(run, H2.apply_layout(isa.layout), isa), observable=H2)
    found(bench.verify(**energy_policy(bench, circuit=isa)), "hold", "Approve that source")
    recomputed(bench.verify(**energy_policy(bench)), TRUE)


def evolution(inside=True):
    circuit, gate = QuantumCircuit(2), PauliEvolutionGate(SparsePauliOp(["XX", "ZI", "IY"]), Parameter("t"))
    circuit.h(1)
    circuit.append(gate, [1, 0])
    return circuit if inside else circuit.decompose("PauliEvolution")


def test_an_evolution_that_is_applied_exactly(bench):
    circuit = evolution()
    with bench.run() as run:
        run.conclude("energy", estimate(run, circuit=circuit, values=[0.9]), observable=H2)
        measured = circuit.assign_parameters([0.9]).measure_all(inplace=False)
        run.wrap(StatevectorSampler(seed=1)).run([measured]).result()
        run.conclude("z", objective="IZ")
    policy = energy_policy(bench, circuit=circuit)
    verdict = bench.verify(**policy)
    recomputed(verdict, exactly(circuit, SparsePauliOp("IZ"), [0.9]))
    assert "applied exactly" in verdict.results[0].rests_on
    # The product formula is another circuit, though a proof cannot tell the two apart.
    found(bench.verify(**energy_policy(bench, circuit=evolution(inside=False))), "hold", "applies an evolution exactly")
    with bench.run("bare") as run:
        estimate(run, circuit=circuit, values=[0.9])
    assert bench.verify(run.path, **approve(bench, [circuit]))
    found(bench.verify(run.path, **approve(bench, [evolution(inside=False)])), "hold", "could not be checked")
    with bench.run("lower") as run:
        estimator = run.wrap(tampered(StatevectorEstimator, lambda r: r[0].data.evs.fill(-1.5)))
        run.conclude("energy", estimator.run([(circuit, H2, [0.9])]).result()[0].data.evs, observable=H2)
    found(bench.verify(run.path, **policy), "hold", "nothing could check it")


def steer(forgery, kind, change, value):
    job = forgery["job-000001"]
    job.set_array("results", change(job.array("results").view(kind)).view(np.uint8))
    forgery["_result-000001"].record["points"][0]["value"] = value


@pytest.mark.parametrize("shift", [0, -0.3])
def test_ibms_estimator_on_aer(bench, shift):
    from qiskit_ibm_runtime import EstimatorV2

    with bench.run() as run:
        isa = run.transpile(ANSATZ, basis_gates=["rz", "sx", "x", "cz"])
        value = run.wrap(EstimatorV2(AerSimulator(seed_simulator=1))).run([(isa, H2, THETA)]).result()[0].data.evs
        run.conclude("energy", value, observable=H2)
    if not shift:
        recomputed(bench.verify(**energy_policy(bench)), TRUE)
        return

    def change(forgery):
        steer(forgery, float, lambda numbers: np.r_[numbers[0] + shift, numbers[1:]], float(value) + shift)

    found(bench.verify(bench.forge(change), **energy_policy(bench)), "hold", "its circuit gives")


def test_a_fetched_result(bench, ibm, service, backend, monkeypatch):
    from qiskit_ibm_runtime import SamplerV2

    # As for a circuit that is out of reach, only the provider's record is left to vouch for it.
    monkeypatch.setattr(sys.modules["verifier.recomputation.recomputer"], "BUDGET", 0)
    circuit = QuantumCircuit(1)
    circuit.h(0)
    circuit.measure_all()
    policy = approve(bench, [circuit], "[results.z]\nobservable = 'z.json'", z=SparsePauliOp("Z"))
    for name, shots in (("run", 200), ("one", 1)):
        with bench.run(name) as run:
            run.wrap(SamplerV2(backend)).run([run.transpile(circuit, backend)], shots=shots).result()
            run.conclude("z", objective="Z")
    (result,) = (verdict := bench.verify(service=service, **policy)).results
    assert verdict and result.evidence == ("fetched",) and -1 < result.interval[0] < 0 < result.interval[1] < 1
    found(bench.verify(**policy), "hold", "nothing could check it")
    forged = bench.forge(lambda forgery: steer(forgery, np.uint8, lambda bits: 0 * bits, 1.0))
    assert bench.verify(forged, service=service, **policy).results[0].evidence == ("signed",)
    found(bench.verify(run.path, service=service, **policy), "hold", "nothing could check it")
