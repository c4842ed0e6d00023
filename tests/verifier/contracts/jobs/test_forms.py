"""An approved circuit covers the forms in which libraries run it, and nothing that is merely near them."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit import QuantumCircuit, generate_preset_pass_manager
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import efficient_su2, qaoa_ansatz, zz_feature_map
from qiskit.primitives import StatevectorEstimator, StatevectorSampler
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import SparsePauliOp
from qiskit_algorithms import QAOA, VQE
from qiskit_algorithms.optimizers import COBYLA
from qiskit_machine_learning.gradients import ParamShiftEstimatorGradient
from qiskit_machine_learning.kernels import FidelityQuantumKernel
from qiskit_machine_learning.neural_networks import EstimatorQNN, SamplerQNN
from qiskit_machine_learning.state_fidelities import ComputeUncompute

from provenance import canonical_qasm, circuit_digest, load_qasm
from provenance.format.qubit_layout import layout_of
from tests.support.jobs import found
from verifier.contracts.jobs.prover import Prover
from verifier.contracts.jobs.uses import Use

pytestmark = pytest.mark.filterwarnings("ignore")

COST = SparsePauliOp(["IZZ", "ZZI", "ZIZ"], [1, 0.7, -0.4])
ANSATZ = qaoa_ansatz(COST, reps=2)
MAP = zz_feature_map(3, reps=1)
AT = [0.3, 1.1, -0.6, 2.4]
LINE = GenericBackendV2(5, coupling_map=[[0, 1], [1, 2], [2, 3], [3, 4]], noise_info=False, seed=1)


def manager(level=1):
    return generate_preset_pass_manager(level, LINE, initial_layout=[4, 2, 3], seed_transpiler=1)


def sample(run, circuit, values=None):
    run.wrap(StatevectorSampler(seed=1, default_shots=64)).run([(circuit, values)]).result()


def estimate(run, isa):
    run.wrap(StatevectorEstimator()).run([(isa, COST.apply_layout(isa.layout))]).result()


def turned(circuit, bases="XYZ"):
    circuit = circuit.copy()
    for qubit, basis in enumerate(bases):
        if basis == "Y":
            circuit.sdg(qubit)
        if basis != "Z":
            circuit.h(qubit)
    return circuit.measure_all(inplace=False)


def measured(circuit):
    return circuit.measure_all(inplace=False)


def vqe(run, **options):
    VQE(run.wrap(StatevectorEstimator()), ANSATZ, COBYLA(maxiter=6), **options).compute_minimum_eigenvalue(COST)


def qaoa(run, **options):
    sampler = run.wrap(StatevectorSampler(seed=np.random.default_rng(1)))
    QAOA(sampler, COBYLA(maxiter=6), reps=2, initial_point=AT, **options).compute_minimum_eigenvalue(COST)


def network(run, circuit=ANSATZ, observable=COST, **options):
    estimator, parameters = run.wrap(StatevectorEstimator()), list(circuit.parameters)
    EstimatorQNN(
        circuit=circuit,
        observables=observable,
        input_params=parameters[:1],
        weight_params=parameters[1:],
        estimator=estimator,
        gradient=ParamShiftEstimatorGradient(estimator, **options),
        input_gradients=True,
    ).backward([AT[:1]], AT[1:])


def renamed_network(run):
    """The library puts the inputs first, whatever they were called."""
    inputs, weights = ANSATZ.parameters[2:], ANSATZ.parameters[:2]
    estimator = run.wrap(StatevectorEstimator())
    EstimatorQNN(circuit=ANSATZ, input_params=inputs, weight_params=weights, estimator=estimator).forward(
        AT[:2], AT[2:]
    )


def managed_network(run):
    """The library compiles the circuit, and then compiles the gradient's circuit again."""
    passes, estimator = generate_preset_pass_manager(2, LINE, seed_transpiler=1), run.wrap(StatevectorEstimator())
    qnn = EstimatorQNN(circuit=ANSATZ, weight_params=ANSATZ.parameters, estimator=estimator, pass_manager=passes)
    qnn.forward(None, AT)
    qnn.backward(None, AT)


def compiled_network(run, declare):
    isa = manager().run(ANSATZ)
    network(run, run.declare(isa, ANSATZ) if declare else isa, COST.apply_layout(isa.layout))


def kernel(run, **options):
    fidelity = ComputeUncompute(run.wrap(StatevectorSampler(seed=np.random.default_rng(1))), **options)
    FidelityQuantumKernel(feature_map=MAP, fidelity=fidelity).evaluate([[0.1, 0.2, 0.3], [0.9, 0.4, 2.0]])


def compiled_then_bound(run):
    isa = manager(3).run(ANSATZ)
    run.wrap(StatevectorEstimator()).run([(isa, COST.apply_layout(isa.layout), AT)]).result()
    sample(run, measured(isa.assign_parameters(AT)))


HONEST = {
    "bound": lambda run: sample(run, measured(ANSATZ.assign_parameters(AT))),
    "partly bound": lambda run: sample(run, measured(ANSATZ.assign_parameters({ANSATZ.parameters[0]: 1})), AT[1:]),
    "measured": lambda run: sample(run, measured(ANSATZ), AT),
    "in other bases": lambda run: sample(run, turned(ANSATZ), AT),
    "bound, in other bases": lambda run: sample(run, turned(ANSATZ.assign_parameters(AT)), None),
    "in other bases, compiled": lambda run: sample(run, manager(2).run(turned(ANSATZ)), AT),
    "bound, then compiled": lambda run: sample(run, run.transpile(turned(ANSATZ.assign_parameters(AT)), LINE)),
    "compiled, then bound": compiled_then_bound,
    "bound, then compiled by a pass manager": lambda run: sample(
        run, manager(2).run(turned(ANSATZ.assign_parameters(AT)))
    ),
    "bound, then compiled for an estimator": lambda run: estimate(run, manager(2).run(ANSATZ.assign_parameters(AT))),
    "compiled, then bound, and never run free": lambda run: sample(
        run, manager(2).run(measured(ANSATZ)).assign_parameters(AT)
    ),
    "compiled, then bound and measured": lambda run: sample(
        run, measured(manager(2).run(ANSATZ).assign_parameters(AT))
    ),
    "compiled, then bound for an estimator": lambda run: estimate(run, manager(2).run(ANSATZ).assign_parameters(AT)),
    "compiled, then measured": lambda run: sample(run, measured(manager(2).run(ANSATZ)), AT),
    "bound and decomposed": lambda run: sample(run, turned(ANSATZ.assign_parameters(AT).decompose(reps=2))),
    "VQE": vqe,
    "VQE with a transpiler": lambda run: vqe(run, transpiler=manager()),
    "QAOA": qaoa,
    "QAOA with a transpiler": lambda run: qaoa(run, transpiler=generate_preset_pass_manager(1, GenericBackendV2(3))),
    "gradient": network,
    "parameters in another order": renamed_network,
    "gradient of a declared compilation": lambda run: compiled_network(run, True),
    "gradient with a pass manager": managed_network,
    "gradient of a sampler": lambda run: SamplerQNN(
        circuit=ANSATZ, weight_params=ANSATZ.parameters, sampler=run.wrap(StatevectorSampler(default_shots=16))
    ).backward(None, AT),
    "kernel": kernel,
    "compiled kernel": lambda run: kernel(run, pass_manager=manager()),
}


@pytest.mark.parametrize("name", HONEST)
def test_a_form_of_an_approved_circuit_is_allowed(bench, make_policy, name):
    with bench.run() as run:
        HONEST[name](run)
    verdict = bench.verify(**make_policy(circuits=[canonical_qasm(MAP), canonical_qasm(ANSATZ)]))
    assert not [finding for finding in verdict.findings if finding.contract == "circuit"]
    assert "approval" in {finding.check for finding in verdict.passed}


def test_a_circuit_that_is_approved_with_measurements_covers_an_estimator(bench, make_policy):
    with bench.run() as run:
        vqe(run, transpiler=manager())
    assert bench.verify(**make_policy(circuits=[canonical_qasm(measured(ANSATZ))])).decision == "allow"


@pytest.mark.parametrize("reps", [1, 3])
def test_a_decomposed_ansatz_covers_the_librarys_own(bench, make_policy, reps):
    with bench.run() as run:
        qaoa(run)
    policy = make_policy(circuits=[canonical_qasm(ANSATZ.decompose(reps=reps))])
    assert bench.verify(**policy)
    with bench.run("nudged") as run:
        sample(run, measured(nudged(ANSATZ.assign_parameters(AT))))
    assert not bench.verify(run.path, **policy)


@pytest.mark.filterwarnings("error:.*verifier will hold")
def test_a_library_that_compiles_and_binds_gets_no_warning(bench, make_policy):
    with bench.run(**(policy := make_policy(circuits=[canonical_qasm(ANSATZ)]))) as run:
        HONEST["QAOA with a transpiler"](run)
    assert bench.verify(**policy)


@pytest.mark.parametrize("early", [False, True])
def test_a_compilation_that_the_run_saw_hides_no_change(bench, make_policy, early):
    with bench.run() as run:
        if early:
            sample(run, manager(2).run(measured(nudged(ANSATZ.assign_parameters(AT)))))
        else:
            sample(run, manager(2).run(measured(nudged(ANSATZ))).assign_parameters(AT))
    assert not bench.verify(**make_policy(circuits=[canonical_qasm(ANSATZ)]))


def nudged(circuit, by=0.01):
    """With one of the angles that share a parameter moved."""
    flat = circuit.decompose(["PauliEvolution", "QAOA"], reps=2)
    at = next(at for at, item in enumerate(flat.data) if item.name == "rzz")
    item = flat.data[at]
    flat.data[at] = item.replace(operation=item.operation.base_class(item.params[0] + by))
    return flat


def with_gate(circuit, name, *arguments):
    circuit = circuit.copy()
    getattr(circuit, name)(*arguments)
    return circuit


def free(run, change):
    """A gradient's circuit, in which each gate has a parameter of its own."""
    bound, angles = ANSATZ.assign_parameters(AT).decompose(["PauliEvolution", "QAOA"], reps=2), []
    circuit, own = bound.copy_empty_like(), iter(ParameterVector("g", 12))
    for item in bound.data:
        angles += item.params
        circuit.append(item.operation.base_class(next(own)) if item.params else item.operation, item.qubits)
    run.wrap(StatevectorEstimator()).run([(circuit, COST, np.array(angles) + change)]).result()


QUARTER = np.pi / 2 * np.eye(12)
NEAR = {
    "one angle moved": lambda run: sample(run, measured(nudged(ANSATZ.assign_parameters(AT)))),
    "one angle moved by a quarter turn": lambda run: sample(
        run, measured(nudged(ANSATZ.assign_parameters(AT), np.pi / 2))
    ),
    "one angle moved, with values": lambda run: sample(run, measured(nudged(ANSATZ)), AT),
    "a flipped bit": lambda run: sample(run, measured(with_gate(ANSATZ.assign_parameters(AT), "x", 0))),
    "nearly a basis": lambda run: sample(run, measured(with_gate(ANSATZ, "ry", -1.5, 0)), AT),
    "one gate more": lambda run: sample(run, measured(with_gate(ANSATZ.assign_parameters(AT), "cx", 0, 1))),
    "two gates shifted": lambda run: free(run, QUARTER[0] + QUARTER[7]),
    "free angles among a gradient's": lambda run: free(run, np.vstack([QUARTER, 0.01 * QUARTER[:1]])),
    "an estimator's circuit turned": lambda run: (
        run.wrap(StatevectorEstimator()).run([(with_gate(ANSATZ, "h", 0), COST, AT)]).result()
    ),
}


@pytest.mark.parametrize("name", NEAR)
def test_a_circuit_that_is_merely_near_blocks(bench, make_policy, name):
    with bench.run() as run:
        NEAR[name](run)
    verdict = bench.verify(**make_policy(circuits=[canonical_qasm(MAP), canonical_qasm(ANSATZ)]))
    found(verdict, "block", "is not equivalent to any circuit that the policy approves")


def test_each_gate_may_be_shifted_alone(bench, make_policy):
    with bench.run(**(policy := make_policy(circuits=[canonical_qasm(ANSATZ)]))) as run:
        free(run, np.vstack([QUARTER, -QUARTER]))
    assert bench.verify(**policy).decision == "allow"


def test_a_false_layout_proves_nothing(bench, make_policy):
    with bench.run() as run:
        isa = manager().run(ANSATZ)
        run.wrap(StatevectorEstimator()).run([(isa, COST.apply_layout(isa.layout), AT)]).result()
    forged = bench.forge(lambda f: f["job-000001"].record["request"]["pubs"][0]["layout"]["final"].reverse())
    found(bench.verify(forged, **make_policy(circuits=[canonical_qasm(ANSATZ)])), "block", "is not equivalent")


def test_an_observable_that_was_not_moved_by_the_layout_holds(bench, make_policy):
    with bench.run() as run:
        run.wrap(StatevectorEstimator()).run([(manager().run(ANSATZ), COST.apply_layout(None, 5), AT)]).result()
    found(bench.verify(**make_policy(circuits=[canonical_qasm(ANSATZ)])), "hold", "apply_layout")


def origin(source, circuit, values=None):
    texts = {circuit_digest(each): canonical_qasm(each) for each in (source, circuit)}
    prover = Prover(lambda digest: load_qasm(texts[digest]), None, None)
    use = Use("a job", circuit_digest(circuit), values and np.array([values]), layout=layout_of(circuit))
    return prover.origin(use, [circuit_digest(source)])


def test_the_origin_says_where_the_qubits_end_and_in_which_bases_they_are_read():
    isa = manager().run(turned(ANSATZ))
    traced = origin(ANSATZ, isa, AT)
    assert traced.form == "same" and traced.reads == {0: (0, "X"), 1: (1, "Y"), 2: (2, "Z")}
    assert list(traced.qubits) == isa.layout.final_index_layout()


def test_the_bits_of_an_approved_circuit_keep_their_meaning():
    crossed = QuantumCircuit(3, 3).compose(ANSATZ.assign_parameters(AT))
    crossed.measure([0, 1, 2], [1, 0, 2])
    assert origin(ANSATZ, crossed).reads[0] == (1, "Z")
    assert origin(measured(ANSATZ), crossed) is None


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.lists(st.floats(-6, 6).map(lambda x: round(x, 3)), min_size=12, max_size=12), st.text("XYZ", min_size=3))
def test_any_binding_and_bases_are_found(values, bases):
    source = efficient_su2(3, reps=1)
    traced = origin(source, turned(source.assign_parameters(values), bases[:3]))
    assert traced.values == pytest.approx(values)
    assert "".join(basis for _, basis in traced.reads.values()) == bases[:3]
