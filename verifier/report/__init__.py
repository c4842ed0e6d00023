"""A verdict, and the authenticated evidence behind it, as one page that needs no network and no script.

report = verifier.make_report("run", policy="policy.layout", trust="owner.pub")
report.save("report.html")
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
