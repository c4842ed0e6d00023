"""Signing a verdict, so that a gate further down need trust only the auditor."""

import datetime
import importlib.metadata
import logging
from dataclasses import asdict, replace
from pathlib import Path

from attest.signing import KeySource, load_signer
from policies.signers import Key
from provenance.files import StrPath, refuse_existing, refuse_inside, write_file
from provenance.format.envelope import Digests, Statement, statement
from provenance.format.records import sha256
from provenance.summary import SUMMARY_PREDICATE, Judged, Resource, Shown, Software, Summary
from verifier import Verdict
from verifier.toolkit import NO_RESULT, AuditorInputs, Evidence, Paths, Tables, Trust, Trusted, examine, has_results


def summarize(
    run: StrPath,
    key: KeySource,
    out: StrPath,
    *,
    force: bool = False,
    policy: StrPath | None = None,
    trust: Trusted | None = None,
    signer: Trusted | None = None,
    data: Tables | None = None,
    service: object = None,
    refetch: bool = False,
    calibration: Paths = (),
    trust_root: StrPath | None = None,
    latest: Paths | None = None,
) -> Verdict:
    """Verify a run as `verifier.verify` does, and write the verdict to `out`, signed.

    The summary's subjects are the artifacts that were judged. If the run or the policy cannot be
    authenticated there are none, and nothing is written. With `force`, an earlier `out` is removed first,
    so that no failure leaves it for a gate to take as this run's.
    """
    refuse_inside(out, run)
    if force:
        Path(out).unlink(missing_ok=True)
    refuse_existing(out)
    auditor = load_signer(key)
    inputs = AuditorInputs(data, service, refetch, calibration, trust_root, latest)
    appraisal = examine(run, policy, trust, signer=signer, inputs=inputs)
    verdict = appraisal.verdict
    if verdict and appraisal.case and not has_results(appraisal.case.run):  # a gate takes PASSED for more than "whole"
        verdict = replace(verdict, decision="hold", findings=[NO_RESULT])
    if appraisal.trust and appraisal.case and appraisal.case.run.stages:
        write_file(out, auditor.bundle(_statement(verdict, appraisal.trust, appraisal.case.run)), force=force)
    else:
        logging.getLogger("qattest").warning("No summary was written: no artifact of the run is authentic.")
    return verdict


def _statement(verdict: Verdict, trust: Trust, run: Evidence) -> Statement[Summary]:
    trusted = [trust.owner] if trust.owner else trust.operators
    judged = Judged(
        decision=verdict.decision,
        headline=[line for line in (*map(str, verdict.figures), str(verdict.coverage)) if line],
        results=[Shown(r.name, r.value, r.interval, r.evidence, r.best_of) for r in verdict.results],
        coverage=asdict(verdict.coverage),
        self_attested=verdict.self_attested,
        claims={str(claim): status for claim, status in verdict.claims.items()},
        blind_regions=verdict.blind_regions,
        trusted=[signer.keyid if isinstance(signer, Key) else str(signer) for signer in trusted],
        seal=run.stage("seal").digest if run.sealed else None,
    )
    summary = Summary(
        Software("urn:qattest:verifier", {"qattest": importlib.metadata.version("qattest")}),
        f"{datetime.datetime.now(datetime.UTC):%Y-%m-%dT%H:%M:%SZ}",
        f"urn:qattest:run:{run.run_id}",
        "PASSED" if verdict.decision == "allow" else "FAILED",
        _levels(verdict),
        judged,
        _policy(trust, judged.trusted),
    )
    subjects = {path: digests.sha256 for stage in run.links.values() for path, digests in stage.link.products.items()}
    return statement(subjects, SUMMARY_PREDICATE, summary)


def _policy(trust: Trust, signers: list[str]) -> Resource:
    """SLSA requires one. With no layout, the policy is the list of trusted signers, sorted, one a line."""
    if trust.file_digest:
        return Resource(f"urn:qattest:policy:{trust.digest}", Digests(trust.file_digest))
    digest = sha256("".join(f"{signer}\n" for signer in sorted(set(signers))).encode())
    return Resource(f"urn:qattest:signers:{digest}", Digests(digest))


def _levels(verdict: Verdict) -> list[str]:
    """Each is something that was shown, so a gate asks for those it needs and no absence lets a run through."""
    if verdict.decision != "allow":
        return ["FAILED"]
    claims = [f"QATTEST_{claim.upper()}_CERTIFIED" for claim, status in verdict.claims.items() if status == "certified"]
    return ["SLSA_BUILD_LEVEL_UNEVALUATED", *([] if verdict.self_attested else ["QATTEST_INDEPENDENT"]), *claims]
