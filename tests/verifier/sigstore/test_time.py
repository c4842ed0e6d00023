"""Anchors, and what a policy can require of them."""

import datetime
import json
import shutil
from unittest.mock import patch

import pytest
from msgspec import to_builtins
from msgspec.structs import replace

import attest
from attest import labels
from attest.drill.forgery import Draft, Forgery
from attest.recording.anchors import listed, read_premise
from attest.signing import load_signer
from policies.policy import Retired
from provenance.errors import InputError, ServiceError
from provenance.format.anchors import LISTING, SIGNED, Anchor, listing
from provenance.format.envelope import statement
from provenance.format.kinds import NEWER
from provenance.format.stages import Step
from provenance.kernels.records import SHOT_NULL, ShotNull
from tests.support.runs import (
    TRUE,
    assert_verdict,
    edit_json,
    evaluated_run,
    flip,
    qattest,
    signed_policy,
    small_run,
)
from verifier import verify
from verifier.api import examine
from verifier.core.signatures import Signed
from verifier.reading.shot_nulls import open_shot_nulls
from verifier.reading.trust import load_trust

FLATTERING = {**TRUE, "label": ["malign", "benign", "benign", "benign"]}


class Study:
    """An owner, a custodian and an operator with plain keys, under a policy that requires labels first."""

    def __init__(self, folder, keys, services):
        self.folder, self.keys, self.services = folder, keys, services
        self.operator = keys / "operator.key"
        time = f"[time]\nlabels_first = true\nroot = {json.dumps(str(services.root))}"
        layout = signed_policy(folder, keys / "owner.key", keys / "operator.pub", keys / "custodian.pub", sections=time)
        self.trust = {"policy": layout, "trust": keys / "owner.pub"}

    def commit(self, name="labels", store=TRUE, services=None):
        committed = labels.commit(store, self.keys / "custodian.key", self.folder / name)
        attest.anchor_file(committed.commitment, (services or self.services).config)
        return committed

    def run(self, committed, store=TRUE, **options):
        return evaluated_run(self.folder / "run", self.operator, committed.commitment, store, **options)

    def verdict(self, run, committed):
        labels.reference(
            run, committed.commitment, committed.opening, self.keys / "custodian.key", force=True, **self.trust
        )
        return verify(run, **self.trust)

    def forged(self, forgery, committed, name="forged"):
        return self.verdict(forgery.sign(self.folder / name, self.operator), committed)


@pytest.fixture
def study(tmp_path, keys, services):
    return Study(tmp_path, keys, services)


def test_labels_first_is_allowed_with_what_it_does_not_show(study):
    committed = study.commit()
    study.services.requests.clear()
    run = study.run(committed, after=committed.commitment, **study.trust)
    assert study.forged(Forgery(run), committed).decision == "allow"
    verdict = study.verdict(run, committed)
    assert_verdict(verdict, "allow")
    assert "labels_first" in {finding.check for finding in verdict.passed}
    assert any("earlier run" in region for region in verdict.blind_regions)
    assert not study.services.requests


def test_labels_committed_after_the_predictions_block(study):
    with attest.Run(study.folder / "run", study.operator) as run:
        labels.record_predictions(run, {"id": TRUE["id"], "prediction": FLATTERING["label"]})
        committed = study.commit(store=FLATTERING)
        labels.record_evaluation(run, FLATTERING, committed.commitment)
    # The run is anchored an hour after the labels. That orders the anchors, and nothing else.
    study.services.skew = datetime.timedelta(hours=1)
    attest.anchor_run(run.path, study.operator, study.services.config)
    assert_verdict(study.verdict(run.path, committed), "block", "committed before the predictions")

    forgery = Forgery(run.path)
    premise, signed = read_premise(committed.commitment)
    forgery.stages["premise-000001"] = Draft("premise", to_builtins(premise), {SIGNED: signed}, [], [])
    assert_verdict(study.forged(forgery, committed), "block", "after the run's work began")


def test_other_labels_than_the_run_started_from_block(study):
    early, late = study.commit(), study.commit("late", FLATTERING)
    run = study.run(late, FLATTERING, after=early.commitment)
    assert_verdict(study.verdict(run, late), "block", "but is judged by")


def test_two_commitments_to_choose_from_block(study):
    first, second = study.commit(), study.commit("second", FLATTERING)
    run = study.run(second, FLATTERING, after=[first.commitment, second.commitment])
    assert_verdict(study.verdict(run, second), "block", "2 commitments")


def test_an_anchored_policy_may_come_first_too(study):
    committed = study.commit()
    assert qattest("anchor", study.trust["policy"], "--config", study.services.config).exit_code == 0
    verdict = study.verdict(study.run(committed, after=[study.trust["policy"], committed.commitment]), committed)
    assert_verdict(verdict, "allow")
    assert sum(finding.check == "premises" for finding in verdict.passed) == 2


def test_an_earlier_proof_does_not_fit_later_labels(study):
    early, late = study.commit(), study.commit("late", FLATTERING)
    forgery = Forgery(study.run(late, FLATTERING, after=late.commitment))
    proof, old = forgery["premise-000001"].record["proof"], to_builtins(read_premise(early.commitment)[0].proof)
    honest = dict(proof)
    borrowed = {"all": old, "timestamp": {"timestamps": old["timestamps"]}, "entry": {"entry": old["entry"]}}
    for name, parts in borrowed.items():
        proof.update(honest | parts)
        assert_verdict(study.forged(forgery, late, name), "block", "The anchor of stage premise-000001")


def test_a_changed_proof_blocks(study):
    committed = study.commit()
    forgery = Forgery(study.run(committed, after=committed.commitment))
    proof = forgery["premise-000001"].record["proof"]
    (stamp,), hashes = proof["timestamps"], proof["entry"]["inclusionProof"]["hashes"]
    proof["timestamps"] = [flip(stamp)]
    assert_verdict(study.forged(forgery, committed, "stamp"), "block", "does not hold")
    proof["timestamps"], hashes[0] = [stamp], flip(hashes[0])
    assert_verdict(study.forged(forgery, committed, "path"), "block", "inclusion proof")


def test_an_unsigned_log_time_counts_for_nothing(study):
    committed = study.commit()
    forgery = Forgery(study.run(committed, after=committed.commitment))
    proof = forgery["premise-000001"].record["proof"]
    proof["timestamps"], proof["entry"]["integratedTime"] = [], "1700000000"
    if proof["entry"].get("inclusionPromise"):
        assert_verdict(study.forged(forgery, committed, "backdated"), "block", "inclusion promise")
        del proof["entry"]["inclusionPromise"]
    assert_verdict(study.forged(forgery, committed), "hold", "not trusted here")


def test_the_operators_own_authority_gives_no_time(study, other_instance):
    committed = study.commit(services=other_instance)
    run = study.run(committed, after=committed.commitment)
    assert_verdict(study.verdict(run, committed), "hold", "not trusted here")
    assert_verdict(verify(run, **study.trust, trust_root=other_instance.root), "allow")


def test_a_run_that_could_not_be_allowed_does_not_start(study):
    committed = labels.commit(TRUE, study.keys / "custodian.key", study.folder / "labels")
    with pytest.raises(InputError, match="requires labels first"):
        study.run(committed, **study.trust)
    with pytest.raises(InputError, match="qattest anchor"):
        study.run(committed, after=committed.commitment)
    with pytest.raises(InputError, match="not a signed file"):
        study.run(committed, after=committed.opening)
    assert not (study.folder / "run").exists()


@pytest.mark.parametrize("anchor_first", [True, False])
def test_an_anchor_and_a_reference_follow_the_seal_in_either_order(tmp_path, keys, instance, anchor_first):
    study = Study(tmp_path, keys, instance)
    committed = study.commit()
    run = study.run(committed, after=committed.commitment, anchor=anchor_first and instance.config)
    assert_verdict(study.verdict(run, committed), "allow")
    attest.anchor_run(run, study.operator, instance.config)
    attest.anchor_run(run, study.operator, instance.config, **study.trust)
    assert_verdict(verify(run, **study.trust), "allow")
    assert_verdict(verify(run, signer=keys / "operator.pub"), "hold", "Verify with the policy")


@pytest.fixture
def anchored_policy(tmp_path, keys, instance):
    def make(operator=keys / "operator.pub", sections="anchored = true"):
        time = f"[time]\nroot = {json.dumps(str(instance.root))}\n{sections}"
        return {
            "policy": signed_policy(tmp_path, keys / "owner.key", operator, sections=time),
            "trust": keys / "owner.pub",
        }

    return make


def test_a_run_is_kept_while_the_log_is_down_and_anchored_later(tmp_path, keys, instance, anchored_policy, caplog):
    instance.down.add("log")
    run, trust = small_run(tmp_path / "run", keys / "operator.key", anchor=instance.config), anchored_policy()
    assert "The run is kept" in caplog.text
    assert_verdict(verify(run, signer=keys / "operator.pub"), "allow")
    assert_verdict(verify(run, **trust), "hold", "qattest anchor")
    command = ("anchor", run, "--key", keys / "operator.key", "--config", instance.config)
    assert qattest(*command).exit_code == 2
    instance.down.clear()
    for name in ("links/anchor-000001.00000000.link.draft", "artifacts/anchor-000001.json"):
        (run / name).write_text("left by a crash")
    assert "existed by" in qattest(*command).output
    assert_verdict(verify(run, **trust), "allow")
    unheard = verify(run, signer=keys / "operator.pub")
    assert unheard.decision == "allow" and any("--trust-root" in region for region in unheard.blind_regions)
    assert (
        "existed by"
        in qattest("verify", run, "--signer", keys / "operator.pub", "--trust-root", instance.root, "-v").output
    )
    (run / "artifacts/anchor-000001/extra.txt").write_text("unsigned")
    assert_verdict(verify(run, **trust), "block", "no link covers it")


def test_either_service_alone_gives_a_time(services, tmp_path, keys):
    layout = signed_policy(tmp_path, keys / "owner.key", keys / "operator.pub")
    services.down.add("timestamps")
    if services.version == 1:
        attest.anchor_file(shutil.copy(layout, tmp_path / "logged"), services.config)
    else:  # Rekor v2 keeps no time
        with pytest.raises(ServiceError, match="timestamp authority"):
            attest.anchor_file(layout, services.config)
    services.down, services.requests = set(), []
    edit_json(services.config, lambda config: config["trustedRoot"].update(tlogs=[], certificateAuthorities=[]))
    assert qattest("anchor", layout, "--config", services.config, "--no-log").exit_code == 0
    assert [service for service, _ in services.requests] == ["timestamps"]
    assert "already exists" in qattest("anchor", layout, "--config", services.config).output


def test_an_anchor_does_not_fit_a_changed_run(tmp_path, keys, instance, anchored_policy):
    key, trust = keys / "operator.key", anchored_policy()
    honest = small_run(tmp_path / "run", key, anchor=instance.config)
    anchor = examine(honest, **trust).case.run.stage("anchor-000001")
    forgery = Forgery(honest)
    forgery["train"].record["metrics"]["loss"] = 0.0
    for name, words in (("kept", "is not as anchor-000001 anchored it"), ("relisted", "for other content")):
        run = attest.Run.resume(forgery.sign(tmp_path / name, key), key)
        text = anchor.read(LISTING)
        if name == "relisted":
            text = listing(
                {path: digest for files in listed(run.evidence()).values() for path, digest in files.items()}
            )
        run.add(anchor.record(Anchor), files={LISTING: text})
        assert_verdict(verify(run.path, **trust), "block", words)


def test_nothing_else_follows_the_seal(tmp_path, keys, monkeypatch):
    run = attest.Run.resume(small_run(tmp_path / "run", keys / "operator.key"), keys / "operator.key")
    with monkeypatch.context() as dishonest:
        dishonest.setattr("attest.recording.chain.kind_named", lambda kind: NEWER)
        run.add(Step({}, [], {"accuracy": 1.0}), name="anchor-000001")
    assert_verdict(verify(run.path, signer=keys / "operator.pub"), "block", "follows the seal")


@pytest.mark.parametrize(("days", "decision"), [(0, "allow"), (2, "hold"), (None, "hold")])
def test_a_retired_key_counts_for_what_was_anchored_in_its_day(
    tmp_path, keys, instance, anchored_policy, days, decision
):
    old, new = keys / "operator", keys / "stranger"
    tomorrow = datetime.datetime.now(datetime.UTC).date() + datetime.timedelta(days=1)
    trust = anchored_policy([f"{old}.pub", f"{new}.pub"], f'[keys]\nretired = {{ "{old}.pub" = {tomorrow} }}')
    run = small_run(tmp_path / "old", f"{old}.key")
    if days is not None:
        instance.skew = datetime.timedelta(days=days)
        attest.anchor_run(run, f"{new}.key", instance.config, **trust)
    assert_verdict(verify(run, **trust), decision, "" if decision == "allow" else "retired after")
    assert_verdict(verify(small_run(tmp_path / "new", f"{new}.key"), **trust), "allow")


def test_an_owner_who_anchors_a_run_is_still_independent_of_it(tmp_path, keys, instance, anchored_policy):
    trust = anchored_policy(sections=f'anchored = true\n[stages]\nanchor = "{keys}/owner.pub"')
    options = {"stage_keys": {"anchor": keys / "owner.key"}, "anchor": instance.config}
    assert_verdict(verify(small_run(tmp_path / "run", keys / "operator.key", **options), **trust), "allow")


def test_a_retired_key_signs_no_calibration(tmp_path, keys, make_policy):
    old = load_signer(keys / "custodian.key")
    (null := tmp_path / "null.json").write_bytes(old.bundle(statement({"x": "0" * 64}, SHOT_NULL, ShotNull(1, []))))
    for retired, counts in (([], True), ([Retired(old.principal, datetime.date(2020, 1, 1))], False)):
        [opened] = open_shot_nulls(null, load_trust(**make_policy(retired=retired)))
        assert isinstance(opened, Signed) == counts


def test_an_anchor_smuggles_no_file_in_after_the_seal(tmp_path, keys, instance, anchored_policy):
    key, trust = keys / "operator.key", anchored_policy()
    run = attest.Run.resume(small_run(tmp_path / "run", key, anchor=instance.config), key)
    anchor = run.evidence().stage("anchor-000001")
    record, files = anchor.record(Anchor), {LISTING: anchor.read(LISTING)}
    run.add(record, files=files)
    assert_verdict(verify(run.path, **trust), "allow")
    with patch("attest.recording.chain.decode"):
        run.add(replace(record, proof=replace(record.proof, format=2)), files=files)
    assert_verdict(verify(run.path, **trust), "hold", "Upgrade")
    later = shutil.copytree(run.path, tmp_path / "later", ignore=shutil.ignore_patterns("anchor-000003*"))
    attest.Run.resume(later, key).add(record, files=files | {"weights.txt": b"better"})
    assert_verdict(verify(later, **trust), "block", "files that an anchor does not have")


@pytest.mark.parametrize(
    ("source", "period"),
    [
        (lambda root: root["tlogs"][0]["publicKey"], {"start": "2098-01-01T00:00:00Z"}),
        (
            lambda root: root["timestampAuthorities"][0],
            {"start": "2000-01-01T00:00:00Z", "end": "2001-01-01T00:00:00Z"},
        ),
    ],
)
def test_a_time_counts_only_while_the_root_trusts_its_source(tmp_path, keys, instance, source, period):
    run = small_run(tmp_path / "run", keys / "operator.key", anchor=instance.config)
    edit_json(instance.root, lambda root: source(root).update(validFor=period))
    assert_verdict(verify(run, signer=keys / "operator.pub", trust_root=instance.root), "block", "outside the period")


def test_labels_first_holds_until_a_reference_names_the_labels(tmp_path, keys, instance):
    study = Study(tmp_path, keys, instance)
    committed = study.commit()
    run = study.run(committed, after=committed.commitment)
    assert_verdict(verify(run, **study.trust), "hold", "no reference says which labels")


def test_a_retired_key_must_have_a_role(keys, make_policy):
    with pytest.raises(InputError, match="has no role"):
        make_policy(retired=[Retired(load_signer(keys / "stranger.key").principal, datetime.date(2020, 1, 1))])
