from .backends import resolve_backend as resolve_backend
from .compile import declare as declare
from .compile import transpile as transpile
from .sampling import sample as sample
