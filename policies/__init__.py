"""What an owner requires of a run, and what follows. Nothing here computes on circuits or data.

The owner writes a `file`. With all that it names read in, that is a `policy`, which is signed as a `layout`.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
