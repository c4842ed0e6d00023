"""What changed between two authenticated runs, and the first stage at which they part. It judges neither.

diff = verifier.diff_runs("monday", "tuesday", policy="policy.layout", trust="owner.pub")
diff.status, diff.parts_at, diff.changes
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
