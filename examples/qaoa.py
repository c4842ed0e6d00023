"""A maximum cut by QAOA, compiled by a pass manager. The best cut has a witness, and the mean an interval.

qattest key new operator
python examples/qaoa.py runs/qaoa operator.key
qattest verify runs/qaoa --signer operator.pub
"""

import sys

from qiskit import generate_preset_pass_manager
from qiskit.circuit.library import qaoa_ansatz
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import SparsePauliOp
from qiskit_aer.primitives import EstimatorV2, SamplerV2
from scipy.optimize import minimize

import attest

EDGES = [(0, 1), (0, 2), (0, 4), (1, 2), (2, 3), (3, 4)]
COST = SparsePauliOp.from_sparse_list([("ZZ", edge, 1) for edge in EDGES], 5)


def main(folder, key):
    circuit = qaoa_ansatz(COST, reps=2).measure_all(inplace=False)
    line = GenericBackendV2(7, coupling_map=[[q, q + 1] for q in range(6)], seed=1)
    compiled = generate_preset_pass_manager(2, line, seed_transpiler=1).run(circuit)
    with attest.Run(folder, key=key) as run:
        run.declare(compiled, circuit)
        estimator, observable = run.wrap(EstimatorV2()), COST.apply_layout(compiled.layout)
        bare = run.declare(compiled.remove_final_measurements(False), circuit.remove_final_measurements(False))

        def mean(angles):
            return float(estimator.run([(bare, observable, angles)]).result()[0].data.evs)

        best = minimize(mean, [-0.4, -0.2, 0.2, 0.4], method="COBYLA", options={"maxiter": 30})
        run.wrap(SamplerV2()).run([(compiled, best.x)], shots=4000).result()
        run.conclude("mean", best.fun, observable=COST)
        cost = run.conclude("cost", objective=COST, best="min")
    print(f"The best cut has {(len(EDGES) - cost) / 2:g} edges.")


if __name__ == "__main__":
    main(*sys.argv[1:])
