"""The samples of 0.1.0, met by a later release's kinds, fields and versions."""

import base64
import json
from pathlib import Path

import pytest
from msgspec import to_builtins

from attest import Run, labels
from attest.drill.forgery import Draft, Forgery
from attest.signing import load_signer
from policies.layout import Layout
from policies.policy import Policy
from provenance.errors import InputError, LimitError
from provenance.format.anchors import Proof
from provenance.format.kinds import KINDS, Kind
from provenance.format.records import StageRecord, decode
from provenance.format.stages import Link
from provenance.kernels.records import ShotNull
from provenance.labels.records import Commitment, Disclosure
from verifier import verify
from verifier.audit.records import Calibration
from verifier.diff import diff_runs
from verifier.labels import verify_store
from verifier.reading.runs import read_run
from verifier.report import make_report

OLD = Path(__file__).with_name("0.1.0")
KEY, SIGNER = OLD / "sample.key", {"signer": OLD / "sample.pub"}
NEWER = [{"format": 9}, {"added_later": 1}]


class Analysis(StageRecord, frozen=True, tag="_analysis"):
    value: float


def analysis(value=0.5, **more):
    return Draft("_analysis", {"kind": "_analysis", "value": value, **more}, {}, [], [])


@pytest.fixture
def later(monkeypatch):
    """Adds a kind with the name of the sample's own step."""

    def add(**row):
        monkeypatch.setitem(KINDS, "_analysis", kind := Kind("", "roles", **row))
        vars(kind)["record_type"] = Analysis

    return add


@pytest.fixture
def forge(tmp_path):
    def signed(stages=(), name="run", **keys):
        forgery = Forgery(OLD / "jobs.zip")
        forgery.stages.update(stages)
        return forgery.sign(tmp_path / name, KEY, **keys)

    return signed


def payload(envelope):
    return json.loads(base64.b64decode(envelope["payload"]))


@pytest.fixture
def old_policy(tmp_path, keys):
    """The sample's policy, still of format 1, for the run of jobs. The samples' owner has no private key."""

    def signed(stages=(), **fields):

        layout = payload(json.loads((OLD / "policy.layout").read_bytes()))
        roles = {name: [load_signer(key).principal] for name, key in dict(stages).items()}
        mine = {"operator": [load_signer(KEY).principal], "stages": roles, "circuits": []}
        policy = json.loads(layout["readme"]) | to_builtins(mine) | dict.fromkeys(("pipeline", "evaluation", "audit"))
        layout |= {"readme": json.dumps(policy | fields), "steps": layout["steps"][:1]}
        (tmp_path / "policy").write_bytes(load_signer(keys / "owner.key").envelope(json.dumps(layout).encode()))
        return {"policy": tmp_path / "policy", "trust": keys / "owner.pub"}

    return signed


def assert_newer(verdict):
    assert verdict.decision == "hold" and "certified" not in verdict.claims.values(), verdict
    assert any("newer than this qattest" in finding.message for finding in verdict.findings), verdict


def test_a_step_keeps_its_name_and_its_line_in_a_policy(later, forge, old_policy, keys):
    later(repeats=False)
    assert verify(OLD / "jobs.zip", **SIGNER).decision == "allow"
    trust = old_policy({"analysis": KEY})
    assert verify(OLD / "jobs.zip", **trust).findings == []
    assert verify(forge({"_analysis": analysis()}), **trust).findings == []
    forgery = Forgery(OLD / "jobs.zip")
    del forgery.stages["analysis"]
    forgery.stages["_analysis"] = analysis()
    assert [f.check for f in verify(forgery.sign(trust["policy"].with_name("x"), KEY), **trust).findings] == [
        "required_stages"
    ]


def test_no_step_takes_a_later_name(forge, tmp_path):
    with Run(tmp_path / "own", KEY) as run:
        assert run.attest("result") == "result"
        with pytest.raises(InputError, match="start with a letter"):
            run.attest("_later")


def test_a_new_kind_is_no_way_around_an_old_policys_signer(later, forge, old_policy, keys):
    later(listed_as="job")
    device = keys / "operator.key"
    trust, stages = old_policy({"job": device}), {"_analysis-000001": analysis()}
    assert verify(forge(stages, job=device), **trust).findings == []
    later()
    dodged = forge(stages, "dodged", job=device)
    later(listed_as="job")
    assert verify(dodged, **trust).decision == "block"


def test_a_new_kind_is_read_shown_and_compared(later, forge):
    later()
    first, second = forge({"_analysis": analysis(0.125)}), forge({"_analysis": analysis(0.25)}, "second")
    report = make_report(first, **SIGNER)
    assert report and "0.125" in report.html
    assert [c.stage for c in diff_runs(first, second, **SIGNER).changes if c.status == "different"] == ["_analysis"]
    assert_newer(verify(forge({"_analysis": analysis(unit="eV")}, "unread"), **SIGNER))
    assert verify(forge({"_analysis": analysis("high")}, "malformed"), **SIGNER).decision == "block"


@pytest.mark.parametrize("late", [False, True])
@pytest.mark.parametrize("third_party", [False, True])
def test_an_unknown_kind_holds_whoever_signs_it(forge, keys, late, third_party):
    key = keys / "custodian.key" if third_party else KEY
    run = forge() if late else forge({"_analysis": analysis()}, _analysis=key)
    if late:
        Run.resume(run, KEY, stage_keys={"_analysis": key}).add(Analysis(0.5))
    assert_newer(verify(run, **SIGNER))
    (run / "artifacts/analysis/note.txt").write_bytes(b"changed")
    assert verify(run, **SIGNER).decision == "block"


def test_a_late_kind_of_another_role(later, forge, old_policy, keys):

    later(late=True, role="custodian", work=False)
    key = keys / "custodian.key"
    trust = old_policy(custodian=to_builtins([load_signer(key).principal]))
    for name, signer, expected in (("honest", key, "allow"), ("own", KEY, "block")):
        Run.resume(run := forge(name=name), KEY, stage_keys={"_analysis": signer}).add(Analysis(0.5))
        assert verify(run, **trust).decision == expected
        assert verify(run, **SIGNER).decision == "hold"


@pytest.mark.parametrize("change", NEWER)
@pytest.mark.parametrize("stage", ["start", "transpile-000001", "job-000001", "analysis"])
def test_a_newer_stage_holds(forge, stage, change):
    draft = Forgery(OLD / "jobs.zip")[stage]
    draft.record |= change
    assert_newer(verify(forge({stage: draft}), **SIGNER))


def test_a_newer_field_hides_no_fault_of_another_stage(forge):
    forgery = Forgery(OLD / "jobs.zip")
    forgery["job-000001"].record["request"]["backend"]["region"] = "eu"
    assert_newer(verify(forge(forgery.stages), **SIGNER))
    forgery["analysis"].files.clear()
    assert verify(forge(forgery.stages, "faulty"), **SIGNER).decision == "block"


@pytest.mark.parametrize("change", NEWER)
def test_a_newer_policy_holds(old_policy, change):
    assert_newer(verify(OLD / "jobs.zip", **old_policy(**change)))


@pytest.mark.parametrize("change", NEWER)
def test_a_newer_commitment_holds_only_if_it_is_signed(tmp_path, change):
    bundle = json.loads((OLD / "labels.commitment.json").read_bytes())
    said = payload(bundle["dsseEnvelope"])
    said["predicate"] |= change
    (tmp_path / "signed").write_bytes(load_signer(KEY).bundle(said))
    bundle["dsseEnvelope"]["payload"] = base64.b64encode(json.dumps(said).encode()).decode()
    (tmp_path / "edited").write_text(json.dumps(bundle))
    store, opening = OLD / "labels.csv", OLD / "labels.opening"
    assert_newer(verify_store(store, tmp_path / "signed", opening, OLD / "sample.pub"))
    assert verify_store(store, tmp_path / "edited", opening, OLD / "custodian.pub").decision == "block"


@pytest.mark.parametrize("change", NEWER)
@pytest.mark.parametrize(
    "name", ["input", "circuit", "execution", "model", "predictions", "evaluation", "seal", "reference"]
)
def test_each_record_of_the_pipeline_knows_a_newer_one(name, change):
    record, record_type = json.loads(read_run(OLD / "pipeline.zip")[f"artifacts/{name}.json"]), KINDS[name].record_type
    assert getattr(decode(json.dumps(record).encode(), record_type, name), "format", 1) == 1
    with pytest.raises(LimitError, match="newer"):
        decode(json.dumps(record | change).encode(), record_type, name)


@pytest.mark.parametrize("record_type", [Link, Layout, Policy, Commitment, Disclosure, Proof, ShotNull, Calibration])
def test_a_newer_version_may_have_any_shape(record_type):
    with pytest.raises(LimitError, match="has format 9"):
        decode(b'{"format":9}', record_type, "It")
    with pytest.raises(InputError, match="malformed"):
        decode(b"{}", record_type, "It")


def test_a_newer_field_gets_a_fraud_no_reference(demo, tmp_path):
    forgery = Forgery(demo.run)
    forgery["model"].record["machines"][0]["intercept"] += 1
    forgery["model"].record["added_later"] = 1
    run = forgery.sign(tmp_path / "run", demo.key("operator"))
    opened = demo.folder / "labels.commitment.json", demo.folder / "labels.opening"
    with pytest.raises(InputError, match=r"gets no reference.*newer than this qattest"):
        labels.reference(run, *opened, demo.key("custodian"), **demo.trust)
