from .proofs import verify_proofs as verify_proofs
from .result import verify_result as verify_result
from .store import verify_store as verify_store
from .tables import verify_table as verify_table
