"""Deciding whether to believe a run. Nothing is trusted unless you pass it in:

    verdict = verifier.verify("runs/today", policy="policy.layout", trust="owner.pub")
    verdict.decision       # "allow", "hold" or "block"
    verdict.findings       # every reason to hold or block
    verdict.blind_regions  # what this evidence cannot show

With no policy, `verify(run, signer="operator.pub")` checks a signed job for consistency alone.

docs/code.md follows the path from bytes to decision. Nothing in this package signs, or writes into a run.
"""

import lazy_loader

import provenance as _provenance

if not hasattr(_provenance, "_allocator"):
    raise ImportError(f"{_provenance.__file__} hides qattest's package of that name. Rename it, and its imports.")
if _hidden := _provenance._shadowing(["policies"]):
    raise ImportError(_hidden)

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
