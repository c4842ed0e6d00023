"""Each form of result, from an honest run to its verdict."""

import json

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.primitives import StatevectorEstimator, StatevectorSampler
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import SparsePauliOp

from provenance.errors import InputError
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
    estimate,
    exactly,
    recomputed,
    sample,
)

TRUE = exactly(ANSATZ, H2, THETA)


def test_an_energy_is_recomputed_and_printed(bench, cli):
    with bench.run() as run:
        run.conclude("energy", estimate(run), observable=H2)
    given = energy_policy(bench)
    printed = json.loads(
        cli("verify", bench.path, "--policy", given["policy"], "--trust", given["trust"], "--json").stdout
    )
    (result,) = printed["results"]
    assert (printed["decision"], result["name"], result["evidence"]) == ("allow", "energy", ["recomputed"])
    assert result["interval"] == pytest.approx([TRUE, TRUE], abs=1e-6)
    recomputed(bench.verify(), TRUE)


def test_an_energy_through_a_layout_with_a_constant_added(bench):
    shifted = H2 + SparsePauliOp("II", 0.72)
    with bench.run() as run:
        isa = run.transpile(ANSATZ, GenericBackendV2(5, seed=1), initial_layout=[4, 2])
        run.conclude("energy", estimate(run, H2.apply_layout(isa.layout), isa) + 0.72, observable=shifted)
    recomputed(bench.verify(**energy_policy(bench, observable=shifted)), TRUE + 0.72)


def test_an_energy_from_its_terms_one_by_one(bench):
    with bench.run() as run:
        run.conclude("energy", estimate(run, [[p] for p in H2.paulis]).ravel() @ H2.coeffs, observable=H2)
    recomputed(bench.verify(**energy_policy(bench)), TRUE)


def test_the_best_of_many_is_said_and_widened(bench):
    widths = []
    for count in (1, 300):
        with bench.run(f"r{count}") as run:
            run.conclude(
                "energy", estimate(run, values=[THETA] * count, default_precision=0.01, seed=1).min(), observable=H2
            )
        result = recomputed(bench.verify(run.path, **energy_policy(bench)), TRUE)
        assert result.best_of == count
        widths.append(result.interval[1] - result.interval[0])
    assert widths[1] > 1.2 * widths[0]
    assert "chosen from 300" in result.rests_on


def test_curves_and_their_sum(bench):
    sweep = np.linspace(0, 2, 5)[:, None] * THETA
    with bench.run() as run:
        zz, xx = estimate(run, [["ZZ"], ["XX"]], values=sweep)
        run.conclude("zz", zz, observable="ZZ")
        run.conclude("xx", xx, observable="XX")
        run.conclude("both", zz - 2 * xx + 1, sum_of={"zz": 1, "xx": -2}, offset=1)
        with pytest.raises(InputError, match="in the order of their jobs"):
            run.conclude("turned", zz[::-1], observable="ZZ")
    text = "[results]\nzz.observable = 'zz.json'\nxx.observable = 'xx.json'\n"
    text += "both = {sum_of = {zz = 1, xx = -2}, offset = 1}"
    verdict = bench.verify(**approve(bench, [ANSATZ], text, zz=SparsePauliOp("ZZ"), xx=SparsePauliOp("XX")))
    assert recomputed(verdict, zz[-1] - 2 * xx[-1] + 1).name == "both[4]"


@pytest.mark.parametrize("compiled", [False, True])
def test_an_energy_from_bits_in_three_bases(bench, compiled):
    state, operator = QuantumCircuit(2), SparsePauliOp(["ZZ", "XX", "YX", "IZ"], [0.5, -0.3, 0.8, 0.2])
    state.ry(0.9, 0)
    state.cx(0, 1)
    state.rx(0.7, 1)
    state.h(0)
    circuits = [state.copy() for _ in range(3)]
    circuits[1].h([0, 1])
    circuits[2].sdg(1)
    circuits[2].h([0, 1])
    circuits = [each.measure_all(inplace=False) for each in circuits]
    with bench.run() as run:
        circuits = run.transpile(circuits, GenericBackendV2(3, seed=1)) if compiled else circuits
        z, x, y = (r.data.meas for r in run.wrap(StatevectorSampler(seed=2)).run(circuits, shots=4000).result())
        value = np.concatenate(
            [z.expectation_values(["ZZ", "IZ"]), x.expectation_values(["ZZ"]), y.expectation_values(["ZZ"])]
        )
        run.conclude("energy", value @ [0.5, 0.2, -0.3, 0.8], observable=operator)
    recomputed(bench.verify(), exactly(state, operator))
    recomputed(bench.verify(**energy_policy(bench, circuit=state, observable=operator)), exactly(state, operator))


def test_the_statistics_of_an_objective(bench):
    with bench.run() as run:
        bits = sample(run)
        values, counts = np.sort(costs(bits)), bits.get_counts()
        run.conclude("cost", values[0], objective=COST, best="min")
        run.conclude("worst", values[-1], objective=COST, best="max")
        run.conclude("low", values[:1000].mean(), objective=COST, cvar=0.25)
        run.conclude("high", values[-2000:].mean(), objective=COST, cvar=0.5, best="max")
        run.conclude("hit", (counts["01011"] + counts["10100"]) / 4000, outcomes=["01011", "10100"])
        assert run.conclude("mean", objective=COST) == pytest.approx(values.mean())
    verdict = bench.verify(**cost_policy(bench, 'method = "min"'))
    mean, best = recomputed(verdict, exactly(QAOA, COST, ANGLES)), verdict.results[0]
    assert mean.interval[1] - mean.interval[0] < 0.4
    assert best.interval == (-4, -4)
    assert COST.to_matrix()[int(best.witness, 2), int(best.witness, 2)] == -4


@pytest.mark.parametrize("fit", ["linear", "richardson", "exponential"])
def test_an_extrapolation(bench, fit):
    factors = [1, 3, 5]
    with bench.run() as run:
        estimator, values = run.wrap(StatevectorEstimator(default_precision=0.002, seed=np.random.default_rng(1))), []
        for factor in factors:
            folded = ANSATZ.copy()
            for _ in range(factor - 1):
                folded.cx(0, 1)
            values.append(float(estimator.run([(run.declare(folded, ANSATZ), H2, THETA)]).result()[0].data.evs))
            run.conclude(f"at{factor}", values[-1], observable=H2)
        line = np.polyfit(
            factors, np.log(np.abs(values)) if fit == "exponential" else values, 1 + (fit == "richardson")
        )
        zero = -np.exp(line[-1]) if fit == "exponential" else line[-1]
        run.conclude("energy", zero, extrapolate={f"at{factor}": factor for factor in factors}, fit=fit)
    recomputed(bench.verify(**energy_policy(bench, "extrapolate = {at1 = 1, at3 = 3, at5 = 5}")), TRUE)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"value": -99, "observable": H2}, "follows from no job"),
        ({"value": round(TRUE, 3), "observable": H2}, "unrounded"),
        ({"value": float("nan"), "observable": H2}, "finite real"),
        ({"value": "low", "observable": H2}, "finite real"),
        ({"observable": "YY"}, "No job of this run measured"),
        ({"observable": 3}, "Expected a SparsePauliOp"),
        ({"observable": SparsePauliOp("ZZ", 1j)}, "are real"),
        ({"objective": H2}, "X or Y"),
        ({"objective": COST, "best": "least"}, '"min" or "max"'),
        ({"observable": H2, "best": "min"}, "does not go with"),
        ({"outcomes": ["012"]}, "strings of 0 and 1"),
        ({"sum_of": {"other": 1}}, "none of that name"),
        ({"sum_of": {"first": 2}, "value": 1}, "gives"),
        ({"extrapolate": {"first": 1}}, "cannot be worked out"),
        ({"observable": H2, "vector": [1, 0]}, "A subspace needs"),
        ({"value": 1}, "Say what"),
        ({"name": "first", "observable": H2}, "already has a result"),
        ({"name": "a[0]", "observable": H2}, "cannot name a result"),
    ],
)
def test_what_does_not_follow_is_refused_and_leaves_nothing(bench, arguments, message):
    with bench.run() as run:
        run.conclude("first", estimate(run), observable=H2)
        with pytest.raises(InputError, match=message):
            run.conclude(**{"name": "energy"} | arguments)
        assert len(run.stages) == 3
