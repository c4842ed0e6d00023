"""Checking labels, with or without a run.

>>> verify_store("labels.csv", "test.commitment.json", "test.opening", "custodian.pub")  # doctest: +SKIP

`verify_store` needs the opening. `verify_result` and `verify_proofs` need public files alone.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
