"""Verdicts for a CI system: JUnit XML, and a Markdown summary. Text from evidence stays text in both."""

import re
from collections import Counter
from collections.abc import Sequence
from xml.etree import ElementTree

from policies.decision import ORDER
from provenance.text import plain
from verifier.core.verdict import Verdict

Judged = Sequence[tuple[str, Verdict]]
"""Each run's name, with its verdict."""

MAX_ROWS = 200
MAX_MESSAGE = 400
"""With these, a summary stays within GitHub's limit of 1 MiB."""


def tally(verdicts: Sequence[Verdict]) -> str:
    counts = Counter(verdict.decision for verdict in verdicts)
    return ", ".join(f"{counts[decision]:,} {decision}" for decision in ORDER)


def junit(judged: Judged) -> bytes:
    """A test case for each run. A hold fails as a block does, since a gate would let a skip through."""
    failures = sum(verdict.decision != "allow" for _, verdict in judged)
    counts = {"name": "qattest", "tests": str(len(judged)), "failures": str(failures), "errors": "0"}
    root = ElementTree.Element("testsuites", counts)
    suite = ElementTree.SubElement(root, "testsuite", counts)
    for run, verdict in judged:
        case = ElementTree.SubElement(suite, "testcase", classname="qattest.verify", name=plain(run))
        if reasons := [plain(f"{f.decision}: {f.contract}: {f.message}") for f in verdict.findings]:
            ElementTree.SubElement(case, "failure", type=verdict.decision, message=reasons[0]).text = "\n".join(reasons)
        notes = [str(figure) for figure in verdict.figures[:MAX_ROWS]]
        notes += [f"coverage: {verdict.coverage}"] * bool(verdict.coverage.pubs)
        notes += [f"{name}: {status}" for name, status in verdict.claims.items() if verdict.has_labels]
        notes += ["self-attested"] * verdict.self_attested + [f"blind: {region}" for region in verdict.blind_regions]
        ElementTree.SubElement(case, "system-out").text = "\n".join(map(plain, notes))
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="utf-8", xml_declaration=True) + b"\n"  # type: ignore[no-any-return]


def markdown(judged: Judged) -> bytes:
    """A table with the gravest runs first, and the blind regions of them all."""
    lines = [f"## qattest: {tally([verdict for _, verdict in judged])}", ""]
    lines += ["| Run | Decision | Results | Certified | Reason |", "|---|---|---|---|---|"]
    for run, verdict in sorted(judged, key=lambda pair: -ORDER.index(pair[1].decision))[:MAX_ROWS]:
        decision = f"**{verdict.decision}**" + " (self-attested)" * verdict.self_attested
        certified = ", ".join(name for name, status in verdict.claims.items() if status == "certified") or "nothing"
        reason = _code(verdict.findings[0].message) if verdict.findings else ""
        results = ", ".join(_code(line) for line in (*map(str, verdict.figures[:3]), str(verdict.coverage)) if line)
        results += f", and {len(verdict.figures) - 3:,} more values" if verdict.figures[3:] else ""
        lines.append(
            f"| {_code(run)} | {decision} | {results} | {certified if verdict.has_labels else ''} | {reason} |"
        )
    if len(judged) > MAX_ROWS:
        lines += ["", f"And {len(judged) - MAX_ROWS:,} more runs, none graver than the last above."]
    if regions := Counter(region for _, verdict in judged for region in verdict.blind_regions):
        lines += ["", "### Blind regions", ""]
        lines += [
            f"- {_code(region)} ({count:,} of {len(judged):,})" for region, count in regions.most_common(MAX_ROWS)
        ]
    return "\n".join([*lines, ""]).encode()


def _code(text: str) -> str:
    """A code span: the one place where renderers make no link, mention or emoji of text."""
    text = plain(text)[:MAX_MESSAGE].replace("|", "\N{BROKEN BAR}")  # a bar would end a table's cell even here
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}"
