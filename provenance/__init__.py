"""What evidence is: its forms, its digests, and the mathematics that operator and verifier share.

    text = provenance.canonical_qasm(circuit)  # the same for the same circuit, and for no other
    kernel = provenance.fidelity_kernel(provenance.feature_map("zz", 4), rows)
    digest = provenance.kernel_digest(kernel)

Nothing here knows whom to trust.
"""

import lazy_loader

from provenance import allocator as _allocator
from provenance.files import shadowing as _shadowing  # noqa: F401  for the packages above this one

_allocator.protect()

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
