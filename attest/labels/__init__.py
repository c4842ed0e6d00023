"""Making evidence about labels.

The custodian calls `commit`, `amend`, `prove`, and `reference` or `reference_predictions`. The operator
calls `record_predictions` and `record_evaluation`, and needs no secret of the custodian's.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
