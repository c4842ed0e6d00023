"""The statistical audit: for an auditor who has clean batches, but no trusted reference for this one.

`calibrate` learns how clean batches vary. `audit` shows each sensor its view of a batch, ranks the
readings among those of clean batches, and answers as the response P0 to P3 says.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
