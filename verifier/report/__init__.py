"""A verdict, and the authenticated evidence behind it, as one page that needs no network and no script.

report = verifier.make_report("run", policy="policy.layout", trust="owner.pub")
report.save("report.html")

When the chain or the policy cannot be authenticated, the page has the verdict and nothing else. An incomplete run
is shown as far as it goes, marked as unchecked. Signed evidence that is malformed costs its own section, which
gives the reason. M is shown against M0 only where they are equal or the custodian published M0.

A content security policy forbids scripts and requests. The page follows the reader's light or dark theme, fits a
phone and prints. Every state has a shape and a word as well as a colour. It shows at most:

- 3 pairs of circuits, first those that a finding names; 10 qubits by 32 columns of a diagram; 200 lines of text.
- 2 kernel executions of 3 blocks, at 128 by 128 pixels, where the difference keeps each pixel's most extreme entry.
- A Ksem that the verdict did not need, up to 2^24 amplitudes over all rows.
- 12 classes of M, first those that differ.
- 100 findings, 50 blind regions, 20 own steps, 500 changed items, and 2,000 characters of one text.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
