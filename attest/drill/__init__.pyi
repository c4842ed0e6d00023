from .api import run_drill as run_drill
from .policy import explain_policy as explain_policy
from .results import Drill as Drill
