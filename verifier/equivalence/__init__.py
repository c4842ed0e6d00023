"""Whether two circuits do the same thing. docs/reference/equivalence.md says what each answer means.

Both circuits are lowered to a few kinds of operation (`lowering`, `merging`) and paired up (`question`). One is
then cancelled against the other (`rewriting`), which proves equivalence at any width and for all parameter
values. Failing that, both are simulated (`dense`, `mps_comparison`) on probes, which can also show a difference.

A reference that holds library blocks is first tried as Qiskit's compiler would build it (`syntheses`).

The methods, with their reach:

- `measurements`: For `unitary`, finds a classical bit that reads another qubit
- `identical`: Any circuit with no `while` loop
- `rewriting`: Any width and all parameter values. Undoes routing, resynthesised blocks, delays and decoupling
  pulses. For classical bits, also mid-circuit measurement, reset and conditional gates.
- `orbitals`: Any width, for `outcomes` with no free parameters. X gates, then gates that conserve the number of ones
  and move them only between neighbouring qubits of the reference. Undoes merged orbital rotations (`fermions`).
- `matrix product states`: Any width, with little entanglement. For `unitary` and `kernel` it only finds
  differences.
- `simulation`: 22 qubits in use, with any supported control flow. For `unitary`, equivalence up to 9 qubits.
- `probes`: Simulation on samples: of parameter values, or of input states for a wider `unitary`; not a proof

Probes are every row of `values`, and eight points drawn from the digests of both circuits, the layout and the
observables. Changing a circuit to vanish on those points moves them. A sampled check must meet the tolerance 100
times over, and `2 ** (qubits / 2)` times more for `unitary`.

Proofs are in floating point, with a bound on rounding added to the total. They use Qiskit's gate matrices,
definitions and syntheses of library blocks, and measure the error of each two-qubit decomposition that they take from
it. Qiskit binds an expression in its own order and takes a factor under 2e-16 for zero, so an angle whose value could
depend on that is `undecided`.

Past any of these limits, a method gives way to the next, and the last leaves the answer `undecided`.

- Size: The budget. A compilation takes about 30 units a gate, so the default covers several hundred thousand gates.
- Simulation: 22 qubits that gates touch, not counting those that routing only passes through; 2^23 amplitudes over
  all measurement branches
- Matrix product states: A bond dimension of 128; no mid-circuit measurement
- Conditions, in rewriting: A parity of any number of bits, or any condition on 10
- A `while` loop: 2,000 turns
- An angle's expression: 10,000 nodes

For classical bits and kernels a layout is only a hint, so a false or missing one cannot change what is true. For
the other relations it says which qubits are compared.

A custom gate means its definition, whatever its name, also under a control, an inverse or a power. One with no
definition, or that expands past the limit on operations, is `undecided`.

Parameters correspond in binding order. If the compiler dropped some, the rest are matched by name or, where
canonical QASM has renumbered them, to those of the reference that have an effect. `result.parameters` gives the
match.
"""

from provenance.circuits.blocks import blocks_in
from provenance.format.qubit_layout import Layout, layout_of
from verifier.equivalence.api import BUDGET, TOLERANCE, check_equivalence
from verifier.equivalence.result import Equivalence, Witness

__all__ = ["BUDGET", "TOLERANCE", "Equivalence", "Layout", "Witness", "blocks_in", "check_equivalence", "layout_of"]
