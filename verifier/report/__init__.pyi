from .api import Report as Report
from .api import make_report as make_report
from .labels import LabelStore as LabelStore
