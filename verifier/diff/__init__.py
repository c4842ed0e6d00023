"""What changed between two authenticated runs, and the first stage at which they part. It judges neither.

diff = verifier.diff_runs("monday", "tuesday", policy="policy.layout", trust="owner.pub")
diff.status, diff.parts_at, diff.changes

Pubs with the same circuit, values and backend are paired wherever they stand, and the rest in order. Each run salts
its labels afresh, so labels are compared through class totals, M, the commitment and the custodian's word on the
items. A kernel's jobs are compared by their all-zero counts.

The p-value is an upper bound, from Bernstein's and Hoeffding's inequalities, over four tests:

- Each binding: an outcome, a bit, or the parity of two bits of one byte, whose frequency changed; or many outcomes
  that each changed a little.
- Drift: a small shift in one direction across bindings, such as a scaled kernel.
- Spread: small shifts in both directions across bindings.
- Estimates: an expectation value beyond the two stated errors, taken as normal.

Drift and spread pool evidence across bindings, so they apply to kernels and to jobs on IBM. They do not apply to a
wrapped simulator, which may reuse its random numbers when seeded.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
