"""`make_report`: one appraisal, laid out as the decision and then a section for each part of the evidence."""

import importlib.metadata
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import TypeAlias

import numpy as np
from markupsafe import Markup, escape

from provenance.clock import today
from provenance.errors import explain
from provenance.files import StrPath, write_file
from verifier.api import Appraisal, examine
from verifier.core.case import Case
from verifier.core.verdict import Verdict
from verifier.reading.auditor_inputs import AuditorInputs, Paths, Tables
from verifier.reading.trust import Trusted
from verifier.report import circuits, devices, envelope, jobs, kernels, labels, nulls, summary
from verifier.report.labels import LabelStore
from verifier.report.page import render, render_page

View: TypeAlias = Callable[[Case, Verdict], dict[str, object] | None]
"""What the template of a section needs, or None where the run has nothing for it."""

SECTIONS: tuple[tuple[str, str, View], ...] = (
    ("envelope", "Seen against ideal", envelope.view),
    ("circuits", "Circuits", circuits.view),
    ("kernels", "Kernels", kernels.view),
    ("result", "Result", labels.view),
    ("jobs", "Jobs", jobs.view),
    ("steps", "The operator's own steps", jobs.steps),
    ("records", "Other records", summary.records),
    ("devices", "Calibration of the device", devices.devices),
    ("nulls", "Calibration of the counts", nulls.nulls),
    ("audit", "Calibration of the audit", nulls.audit),
)


@dataclass(frozen=True)
class Report:
    verdict: Verdict
    html: str = field(repr=False)
    private: bool = False
    """Whether the page lists items with their labels."""

    def save(self, path: StrPath, *, force: bool = False) -> None:
        """An existing file is replaced only with `force`. A private page is readable by its owner alone."""
        write_file(path, self.html.encode(), private=self.private, force=force)

    def __bool__(self) -> bool:
        return bool(self.verdict)

    def _repr_html_(self) -> str:
        frame = 'sandbox="" title="qattest report" style="width:100%;height:48em;border:0"'
        return f'<iframe {frame} srcdoc="{escape(self.html)}"></iframe>'


def make_report(
    run: StrPath,
    policy: StrPath | None = None,
    trust: Trusted | None = None,
    *,
    signer: Trusted | None = None,
    store: LabelStore | None = None,
    data: Tables | None = None,
    service: object = None,
    refetch: bool = False,
    calibration: Paths = (),
    trust_root: StrPath | None = None,
    latest: Paths | None = None,
) -> Report:
    """Verify `run`, with the arguments of `verify`, and lay out the verdict with the authenticated evidence.

    No item's label is on the page unless `store` is given. It then lists the items in which that store differs
    from the commitment of the run's reference. This never changes the verdict.
    """
    inputs = AuditorInputs(data, service, refetch, calibration, trust_root, latest)
    appraisal = examine(run, policy, trust, signer=signer, inputs=inputs)
    return report_of(appraisal, "/".join(PurePath(run).parts[-2:]).replace("//", "/") or ".", store)


def report_of(appraisal: Appraisal, subject: str, store: LabelStore | None = None) -> Report:
    verdict, case = appraisal.verdict, appraisal.case
    sections, changes = [], None
    if case and case.run.stages:
        changes = labels.changes(case, store) if store else None
        sections = [(name, title, body) for name, title, view in SECTIONS if (body := _body(name, view, case, verdict))]
    private = bool(changes and changes["rows"])
    html = render_page(
        "report.html",
        subject=subject,
        verdict=verdict,
        trust=appraisal.trust,
        contracts=summary.contracts(appraisal),
        chain=summary.chain(case.run) if case and case.run.stages else None,
        sections=sections,
        changes=changes,
        private=private,
        today=today(),
        version=importlib.metadata.version("qattest"),
    )
    return Report(verdict, html, private)


def _body(name: str, view: View, case: Case, verdict: Verdict) -> Markup | None:
    """Signed evidence may still be malformed. That costs one section, and never the page."""
    try:
        with np.errstate(all="ignore"):
            context = view(case, verdict)
            return None if context is None else render(f"{name}.html", verdict=verdict, **context)
    except Exception as error:
        return render("unreadable.html", reason=explain(error))
