"""Whether two circuits do the same thing. docs/reference/equivalence.md says what each answer means.

Both circuits are lowered to a few kinds of operation (`lowering`, `merging`) and paired up (`question`). One is
then cancelled against the other (`rewriting`), which proves equivalence at any width and for all parameter
values. Failing that, both are simulated (`dense`, `mps_comparison`) on probes, which can also show a difference.
"""

from provenance.format.qubit_layout import Layout, layout_of
from verifier.equivalence.api import BUDGET, TOLERANCE, check_equivalence
from verifier.equivalence.result import Equivalence, Witness

__all__ = ["BUDGET", "TOLERANCE", "Equivalence", "Layout", "Witness", "check_equivalence", "layout_of"]
