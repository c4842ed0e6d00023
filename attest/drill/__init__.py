"""What a policy would miss: explained from the policy alone, and measured on forged copies of a run."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
