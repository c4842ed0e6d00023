"""A run's parties, played with throw-away keys: the policy, commitment and calibrations, each signed again.

A rig is plain data, so a worker needs none of the user's files.
"""

import copy
import os
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from msgspec import convert, to_builtins
from msgspec.structs import replace

from attest.calibration import sign_calibration
from attest.drill.forgery import Draft, Forgery
from attest.labels.evaluation import evaluate
from attest.labels.references import vouch
from attest.run import Run
from attest.signing import KeySigner
from policies.explain import own_custodians
from policies.layout import to_layout
from policies.policy import Policy, Time
from policies.signers import Principal, party
from provenance.errors import InputError
from provenance.format.envelope import statement
from provenance.format.kinds import listed_name
from provenance.format.records import encode
from provenance.kernels.records import SHOT_NULL
from provenance.labels.measure import Joined
from provenance.labels.predictions import Predictions
from provenance.labels.records import COMMITMENT_FILE, View
from verifier import Verdict
from verifier.toolkit import AuditorInputs, Case, SignedCommitment, Trust, examine_under, load_trust, open_commitment

OUTSIDE = ("anchor", "premise")
"""Stages that only a timestamp authority or a log could make again."""


@dataclass(frozen=True)
class Custodian:
    key: bytes
    commitment: SignedCommitment
    bundle: bytes
    secret: bytes
    honest: bool
    """False where the operator holds the key, and so vouches for its own labels."""


@dataclass(frozen=True)
class Rig:
    run: Forgery
    policy: Policy
    trust: Trust
    keys: dict[str, bytes]
    """By stage."""
    view: View
    labels: list[str]
    """The true ones, in the order of the predictions and in the run's view."""
    custodian: Custodian | None
    nulls: list[bytes]
    data: tuple[str, str] | None

    def copy(self) -> Forgery:
        return copy.deepcopy(self.run)

    def join(self, forgery: Forgery, labels: Iterable[str]) -> Joined:
        return Joined(convert(forgery["predictions"].record, Predictions), self.view, _stored(labels, self.view))

    def sign(self, forgery: Forgery, labels: list[str], out: Path) -> None:
        """The operator evaluates with `labels` and signs every stage. Then the custodian adds a reference.

        In a blind run the operator evaluates only to cheat, with other labels than the true ones.
        """
        if labels != self.labels and "evaluation" not in forgery.stages:
            forgery.stages["evaluation"] = Draft("evaluation", {"used": True}, {}, [], ["predictions"])
        custodian, reported = self.custodian, None
        if "evaluation" in forgery.stages:
            used = self.join(forgery, labels)
            rooted = custodian.commitment.content if custodian and forgery["evaluation"].record["used"] else None
            reported = evaluate(used, rooted, forgery.run_id)
            forgery["evaluation"].record = to_builtins(reported)
        signers = {stage: _signer(key) for stage, key in self.keys.items()}
        others: dict[str, Any] = {stage: signers[stage] for stage in signers if self.keys[stage] != self.keys["seal"]}
        forgery.sign(out, signers["seal"], **others)
        if custodian:
            known = self.join(forgery, self.labels if custodian.honest else labels)
            claim = self.policy.evaluation.claim if self.policy.evaluation else "conclusion"
            record = vouch(known, reported, custodian.commitment, custodian.secret, claim, forgery.run_id)
            sealed = Run.resume(out, _signer(custodian.key), signer=list({each.key for each in signers.values()}))
            sealed.add(record, name="reference", files={COMMITMENT_FILE: custodian.bundle}, uses=["predictions"])

    def verify(self, run: Path) -> Verdict:
        """The auditor's own files are written beside `run`."""

        def written(name: str, data: bytes) -> Path:
            run.with_name(name).write_bytes(data)
            return run.with_name(name)

        nulls = [written(f"null-{number}.json", null) for number, null in enumerate(self.nulls)]
        wanted = self.policy.evaluation and self.policy.evaluation.latest
        latest = written("latest.json", self.custodian.bundle) if self.custodian and wanted else None
        return examine_under(self.trust, run, AuditorInputs(self.data, calibration=nulls, latest=latest)).verdict


def build_rig(
    run: Forgery, case: Case, policy: Policy, view: View, labels: list[str], data: tuple[str, str] | None
) -> Rig:
    """One party keeps one key in all its roles, so the copy is exactly as independent as the original."""
    secrets: defaultdict[str, bytes] = defaultdict(lambda: os.urandom(32))

    def key(principal: Principal | None) -> bytes:
        return secrets[party(principal) if principal else ""]

    def swapped(role: Iterable[Principal]) -> list[Principal]:
        return list(dict.fromkeys(_signer(key(each)).key for each in role))

    run.stages = {name: draft for name, draft in run.stages.items() if draft.kind not in OUTSIDE}
    stages = case.run.stages
    keys = {listed_name(name): key(stages[name].signer) for name in (*run.stages, "seal")}
    if labels and "evaluation" not in keys:
        keys["evaluation"] = key(policy.signers("evaluation")[0])
    owner, evaluation, audit, custodian = _signer(key(case.owner)), policy.evaluation, policy.audit, None
    with tempfile.TemporaryDirectory() as scratch:
        if labels and policy.custodian:
            own, signed = own_custodians(policy), [stages["reference"].signer] if "reference" in stages else []
            apart = sorted(policy.custodian, key=lambda each: key(each) in keys.values())
            custodian = _custodian(run, view, labels, key([*own, *signed, *apart][0]), not own, Path(scratch))
            if evaluation and evaluation.commitment:
                evaluation = replace(evaluation, commitment=custodian.commitment.digest)
        if audit and audit.calibration:
            from verifier.toolkit import open_calibration

            with suppress(InputError):  # one that does not count stays as it is, and holds the copies too
                trusted = [each for each in (case.owner, *policy.custodian) if each]
                opened = open_calibration(audit.calibration.encode(), trusted, "The calibration")
                sign_calibration(opened.content, _signer(key(opened.signer)), path := Path(scratch, "calibration"))
                audit = replace(audit, calibration=path.read_text("utf-8"))
        twin = replace(
            policy,
            operator=swapped(policy.operator),
            custodian=swapped(policy.custodian),
            stages={name: swapped(role) for name, role in policy.stages.items() if name not in OUTSIDE},
            evaluation=evaluation,
            audit=audit,
            refetch=False,
            time=Time(),
            retired=[],
            revoked=[],
        )
        Path(scratch, "layout").write_bytes(owner.envelope(encode(to_layout(twin))))
        trust = load_trust(Path(scratch, "layout"), owner.key)
    nulls = [
        _signer(key(null.signer)).bundle(statement({"null": null.digest}, SHOT_NULL, null.content))
        for null in case.shot_nulls
        if not isinstance(null, InputError)
    ]
    return Rig(run, twin, trust, keys, view, labels, custodian, nulls, data)


def waived(policy: Policy) -> list[str]:
    """The settings that the copy of a policy leaves out, as they need a service."""
    settings: Mapping[str, object] = {
        "refetch": policy.refetch,
        "time.anchored": policy.time.anchored,
        "time.labels_first": policy.time.labels_first,
        "keys.retired": policy.retired,
        **{f"stages.{name}": name in policy.stages for name in OUTSIDE},
    }
    return [name for name, value in settings.items() if value]


def _custodian(run: Forgery, view: View, labels: list[str], key: bytes, honest: bool, scratch: Path) -> Custodian:
    from attest.labels.commitments import commit
    from provenance.labels.opening import Opening

    signer = _signer(key)
    made = commit({"id": run["predictions"].record["ids"], "label": _stored(labels, view)}, signer, scratch / "labels")
    bundle = made.commitment.read_bytes()
    signed = open_commitment(bundle, [signer.key], made.commitment)
    return Custodian(key, signed, bundle, Opening(made.opening, made.record).secrets[0], honest)


def _stored(labels: Iterable[str], view: View) -> list[str]:
    """Labels as a store would spell them, such that `view` shows `labels`."""
    if (one := view.singled_out) is None:
        return list(labels)
    [seen] = view.binary([one])
    return [one if label == seen else f"not {one}" for label in labels]


def _signer(secret: bytes) -> KeySigner:
    return KeySigner.of(Ed25519PrivateKey.from_private_bytes(secret))
