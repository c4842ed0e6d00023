"""The statistical audit: for an auditor who has clean batches, but no trusted reference for this one.

`calibrate` learns how clean batches vary. `audit` shows each sensor its view of a batch, ranks the
readings among those of clean batches, and answers as the response P0 to P3 says.

The limits:

- rows in a batch: at least 8; draws times rows at most 10,000,000 (50,000 rows at 200 draws)
- pool: at least two batches; one for a pipeline whose training table has a batch's worth of rows
- draws: 20,000
- classes: 256; those that the pool lacks count as one more
- feature values kept in a calibration: 8,000,000
- rows used: sensors learn from up to 2,048; `pooled` draws from up to 4,096 or four batches; `mmd` thins a batch to
  512
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
