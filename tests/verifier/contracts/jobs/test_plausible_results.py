"""Whole workloads on a model of a device, under a default policy."""

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.primitives import BackendEstimatorV2
from qiskit.quantum_info import SparsePauliOp
from qiskit_aer import AerSimulator
from qiskit_aer.primitives import SamplerV2
from qiskit_ibm_runtime.fake_provider import FakeManilaV2
from scipy.optimize import minimize

from tests.support.results import (
    ANGLES,
    ANSATZ,
    COST,
    H2,
    QAOA,
    THETA,
    approve,
    cost_policy,
    costs,
    energy_policy,
    exactly,
    tampered,
)


@pytest.fixture(scope="module")
def device():
    return AerSimulator.from_backend(FakeManilaV2(), seed_simulator=1)


def plausible(verdict):
    assert verdict.decision == "allow", verdict.findings
    assert verdict.coverage.checked == verdict.coverage.pubs
    assert "plausible" in verdict.results[-1].evidence
    assert {each.status for each in verdict.envelope} == {"plausible"}


def estimator(device, shift):
    def change(result):
        for pub in result:
            pub.data.evs[...] += shift

    return tampered(BackendEstimatorV2, change, backend=device, options={"seed_simulator": 1})


@pytest.mark.parametrize("shift", [0, -0.25])
def test_vqe(bench, device, shift):
    with bench.run() as run:
        isa = run.transpile(ANSATZ, device, seed_transpiler=1)
        wrapped, observable = run.wrap(estimator(device, shift)), H2.apply_layout(isa.layout)
        energy = lambda x: float(wrapped.run([(isa, observable, x)]).result()[0].data.evs)  # noqa: E731
        run.conclude("energy", minimize(energy, THETA, method="COBYLA", options={"maxiter": 12}).fun, observable=H2)
    verdict = bench.verify(**energy_policy(bench))
    if shift:
        assert verdict.decision != "allow"
    else:
        plausible(verdict)


@pytest.mark.parametrize("improved", [False, True])
def test_qaoa(bench, device, improved):
    def change(result):  # the worst shots become the best, until the mean is past the ideal circuit's
        bits, ideal = result[0].data.meas, exactly(QAOA, COST, ANGLES)
        order = np.argsort(costs(bits) * np.sign(ideal))
        for some in np.array_split(order, 100) if improved else ():
            if abs(costs(bits).mean()) < abs(ideal) + 0.4:
                bits.array[some] = bits.array[order[-1]]

    with bench.run() as run:
        isa = run.transpile(QAOA.measure_all(inplace=False), device, seed_transpiler=1)
        sampler = tampered(SamplerV2, change, seed=1)
        sampler._backend = device
        bits = run.wrap(sampler).run([(isa, ANGLES)], shots=1024).result()[0].data.meas
        run.conclude("cost", costs(bits).mean(), objective=COST)
    verdict = bench.verify(**cost_policy(bench))
    if improved:
        assert verdict.decision == "hold"
        assert "plausible" not in verdict.results[-1].evidence
    else:
        plausible(verdict)


@pytest.mark.parametrize("shift", [0, 0.75])
def test_chsh(bench, device, shift):
    bell = QuantumCircuit(2)
    bell.h(0)
    bell.cx(0, 1)
    bell.ry(np.pi / 4, 0)
    witness = SparsePauliOp(["ZZ", "ZX", "XZ", "XX"], [1, 1, -1, 1])
    with bench.run() as run:
        isa = run.transpile(bell, device, seed_transpiler=1)
        job = run.wrap(estimator(device, shift)).run([(isa, witness.apply_layout(isa.layout))], precision=0.01)
        run.conclude("S", float(job.result()[0].data.evs), observable=witness)
    verdict = bench.verify(**approve(bench, [bell], '[results.S]\nobservable = "s.json"', s=witness))
    if shift:
        assert exactly(bell, witness) < verdict.results[-1].value < 4
        assert verdict.decision == "hold"
    else:
        assert verdict.results[-1].value > 2
        plausible(verdict)
