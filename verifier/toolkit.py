"""The parts of the verifier that a maker of evidence may use, listed in toolkit.pyi.

With them, `attest` reads its own run as an auditor would, and refuses work that a check would block.
They are for this distribution alone, and may change in any release.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub("verifier", __file__)
