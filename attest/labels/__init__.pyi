from .commitments import Committed as Committed
from .commitments import amend as amend
from .commitments import commit as commit
from .evaluation import record_evaluation as record_evaluation
from .evaluation import record_predictions as record_predictions
from .proofs import prove as prove
from .references import reference as reference
from .references import reference_predictions as reference_predictions
