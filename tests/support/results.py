"""Problems with known answers, and a policy for them as an owner would write it."""

import json

import numpy as np
from qiskit.circuit.library import qaoa_ansatz, real_amplitudes
from qiskit.primitives import StatevectorEstimator, StatevectorSampler
from qiskit.quantum_info import SparsePauliOp, Statevector

import attest
from provenance import canonical_qasm

H2 = SparsePauliOp(["II", "IZ", "ZI", "ZZ", "XX"], [-1.052373, 0.397937, -0.397937, -0.011280, 0.180931])
ANSATZ, THETA = real_amplitudes(2, reps=1), [0.4, 1.2, 2.3, 0.4]
COST = SparsePauliOp.from_sparse_list([("ZZ", edge, 1) for edge in ([0, 1], [0, 2], [0, 4], [1, 2], [2, 3], [3, 4])], 5)
QAOA, ANGLES = qaoa_ansatz(COST).decompose(), [-0.4, 0.3]


def exactly(circuit, observable, values=()):
    return float(Statevector(circuit.assign_parameters(values)).expectation_value(observable).real)


def estimate(run, observable=H2, circuit=ANSATZ, values=THETA, **options):
    return run.wrap(StatevectorEstimator(**options)).run([(circuit, observable, values)]).result()[0].data.evs


def sample(run, shots=4000, seed=1):
    sampler = run.wrap(StatevectorSampler(seed=seed))
    return sampler.run([(QAOA.measure_all(inplace=False), ANGLES)], shots=shots).result()[0].data.meas


def tampered(primitive, change, **options):
    """A real primitive, whose results `change` edits before they are signed."""

    class Tampered(primitive):
        def _run(self, pubs):
            change(result := super()._run(pubs))
            return result

    return Tampered(**options)


def costs(bits):
    return np.diag(COST.to_matrix()).real[bits.array[..., 0]]


def truth(cvar=1):
    values = np.diag(COST.to_matrix()).real
    chances = Statevector(QAOA.assign_parameters(ANGLES)).probabilities()[np.argsort(values)]
    return np.diff(np.minimum(np.cumsum(chances), cvar), prepend=0) @ np.sort(values) / cvar


def approve(bench, circuits, text="", top="", **operators):
    """The arguments for `verify`. Each operator is written to NAME.json."""
    folder = bench.folder / f"policy-{len(list(bench.folder.glob('policy-*')))}"
    folder.mkdir()
    for at, circuit in enumerate(circuits):
        (folder / f"{at}.qasm").write_text(canonical_qasm(circuit))
    for name, operator in operators.items():
        (folder / f"{name}.json").write_text(json.dumps([[a, w.real] for a, w in operator.to_list()]))
    names = json.dumps([f"{at}.qasm" for at in range(len(circuits))])
    roles = f"[roles]\noperator = {json.dumps(str(bench.public))}"
    (folder / "policy.toml").write_text(f"expires = 2099-01-01\ncircuits = {names}\n{top}\n{roles}\n{text}")
    attest.sign_policy(folder / "policy.toml", bench.key.with_name("owner.key"), folder / "policy.layout")
    return {"policy": folder / "policy.layout", "trust": bench.key.with_name("owner.pub")}


def energy_policy(bench, text="", circuit=ANSATZ, observable=H2, top=""):
    return approve(bench, [circuit], f'[results.energy]\nobservable = "h.json"\n{text}', top, h=observable)


def cost_policy(bench, text=""):
    return approve(bench, [QAOA], f'[results.cost]\nobjective = "cost.json"\n{text}', cost=COST)


def from_trial(bench, cli, *options):
    """The arguments for `verify`, under the policy that `init` writes from the bench's run."""
    folder = bench.folder / "project"
    made = cli("init", folder, "--trial", bench.path, "--operator", bench.public, *options)
    assert made.exit_code == 0, made.stderr
    attest.sign_policy(folder / "policy.toml", folder / "keys/owner.key", folder / "policy.layout")
    return {"policy": folder / "policy.layout", "trust": folder / "keys/owner.pub"}


def recomputed(verdict, truth=None):
    """The last result, of an allowed run in which all are recomputed."""
    assert verdict.decision == "allow", verdict.findings
    assert {each.evidence for each in verdict.results} == {("recomputed",)}
    result = verdict.results[-1]
    assert truth is None or result.interval[0] - 1e-9 <= truth <= result.interval[1] + 1e-9
    return result
