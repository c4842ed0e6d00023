from .api import verify as verify
from .conformal import conformal_p as conformal_p
from .equivalence import check_equivalence as check_equivalence
from .report import make_report as make_report
from .jobs import load_jobs as load_jobs
from .shots import check_shots as check_shots
from .verdict import Finding as Finding
from .verdict import Verdict as Verdict
