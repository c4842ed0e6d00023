from .api import diff_runs as diff_runs
from .changes import Change as Change
from .changes import Diff as Diff
