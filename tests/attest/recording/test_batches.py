"""Many jobs in one stage: the journal that keeps them through a kill, and what a forger can do to either."""

import datetime
import json
import random
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.primitives import StatevectorEstimator
from qiskit.quantum_info import SparsePauliOp

import attest
import verifier
from attest.drill.forgery import Draft, Forgery
from attest.recording import chain, journal
from attest.signing import new_key
from policies.policy import Policy
from policies.principals import load_principal
from provenance.errors import EvidenceError, InputError, LimitError
from provenance.format.batches import FRAME
from provenance.format.records import encode
from provenance.format.stages import file_path, record_path
from verifier.core.chain import authenticate
from verifier.reading.runs import read_run
from verifier.reading.trust import load_trust

Z = SparsePauliOp("Z")
TURN = QuantumCircuit(1)
TURN.ry(Parameter("a"), 0)


class Loop:
    def __init__(self, folder):
        self.folder, self.path = folder, folder / "run"
        self.key, self.public = new_key(folder / "operator")

    def start(self, jobs, name="run", **options):
        run = attest.Run(self.folder / name, self.key, **options)
        self.step(run, jobs)
        return run

    def step(self, run, jobs, bound=False):
        estimator = run.wrap(StatevectorEstimator())
        for at in range(jobs):
            estimator.run([(TURN.assign_parameters([at / 7]), Z) if bound else (TURN, Z, [at / 7])]).result()

    def killed(self, jobs, name="run"):
        """The folder as a kill would leave it, and its journal."""
        self.start(jobs, name)._chain.lock.release()
        return next((self.folder / name).glob("journal.*"))

    def names(self, path=None):
        return [job.name for job in verifier.load_jobs(path or self.path, signer=self.public)]

    def verify(self, path=None):
        return verifier.verify(path or self.path, signer=self.public)

    def policy(self, **settings):
        owner, trust = new_key(self.folder / "owner")
        policy = Policy(expires=datetime.date(2099, 1, 1), operator=[load_principal(self.public)], **settings)
        attest.sign_policy(policy, owner, self.folder / "policy.layout")
        return {"policy": self.folder / "policy.layout", "trust": trust}


@pytest.fixture
def loop(tmp_path, monkeypatch):
    monkeypatch.setattr(journal, "ALONE", 2)
    monkeypatch.setattr(journal, "BATCH_JOBS", 4)
    return Loop(tmp_path)


def numbered(count):
    return [f"job-{at:06d}" for at in range(1, count + 1)]


def links(path):
    return sorted(link.name.partition(".")[0] for link in (path / "links").iterdir())


def entries(data):
    found = []
    while data:
        size = FRAME.size + sum(FRAME.unpack_from(data))
        found.append(data[:size])
        data = data[size:]
    return found


def test_jobs_keep_their_names_and_are_all_checked(loop):
    with loop.start(11) as run:
        assert run.stages == ["start", *numbered(11)]
        run.conclude("least", np.cos(10 / 7), observable=Z)
        run.attest("notes", uses=["job-000005"])
    assert links(loop.path)[:3] == ["_jobs-000001", "_jobs-000002", "_jobs-000003"]
    assert not list(loop.path.glob("journal*"))
    verdict = loop.verify(attest.pack(loop.path)).to_dict()
    assert (verdict["decision"], verdict["coverage"]["checked"]) == ("allow", 11)
    jobs = verifier.load_jobs(loop.path, signer=loop.public)
    assert [float(job.result()[0].data.evs) for job in jobs] == pytest.approx(np.cos(np.arange(11) / 7))


def test_new_circuits_cost_no_files_and_a_later_stage_can_use_one(loop):
    with loop.start(0) as run:
        loop.step(run, 10, bound=True)
        files = len(list(loop.path.glob("artifacts/shared/*.qasm")))
        run.declare(TURN.assign_parameters([1.0]), TURN.assign_parameters([1.0]))
    assert files == 2 and loop.verify().decision == "allow"


def test_a_run_compares_equal_however_its_jobs_are_stored(loop):
    loop.start(9).seal()
    alone = Forgery(loop.path).sign(loop.folder / "alone", loop.key)
    assert links(alone) == [*numbered(9), "seal", "start"]
    assert {change.status for change in verifier.diff_runs(loop.path, alone, signer=loop.public).changes} == {"same"}


def test_stock_in_toto_verifies(loop):
    trust = loop.policy()
    loop.start(9).seal()
    command = [
        Path(sys.executable).with_name("in-toto-verify"),
        "-l",
        trust["policy"],
        "--link-dir",
        loop.path / "links",
    ]
    subprocess.run([*command, "--verification-keys", trust["trust"]], check=True)


def test_a_policys_line_for_jobs_binds_batches(loop):
    worker, public = new_key(loop.folder / "worker")
    trust = loop.policy(stages={"job": [load_principal(public)]})
    loop.start(9, stage_keys={"job": worker}).seal()
    assert verifier.verify(loop.path, **trust).decision == "allow"
    forgery = batched(loop)
    forgery.sign(loop.folder / "forged", loop.key)
    verdict = verifier.verify(loop.folder / "forged", **trust)
    assert verdict.decision == "block" and "_jobs-000001" in verdict.findings[0].message


def test_a_kill_loses_no_finished_result(loop):
    script = f"""
import os, attest
from attest.recording import journal
from tests.attest.recording.test_batches import Loop
journal.ALONE, journal.BATCH_JOBS = 2, 4
Loop.step(None, attest.Run({str(loop.path)!r}, {str(loop.key)!r}), 9)
os._exit(9)
"""
    assert subprocess.run([sys.executable, "-c", script], cwd=Path(__file__).parents[3], check=False).returncode == 9
    assert loop.names() == loop.names(attest.pack(loop.path)) == numbered(9) and loop.verify().decision == "hold"
    with attest.Run.resume(loop.path, loop.key) as run:
        loop.step(run, 3)
    assert loop.names() == numbered(12) and loop.verify().decision == "allow"


@pytest.mark.parametrize("zeros", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_an_unfinished_entry_costs_only_itself(loop, seed, zeros):
    data = (path := loop.killed(5)).read_bytes()
    cut = random.Random(seed).randrange(9, len(entries(data)[-1]))
    path.write_bytes(data[:-cut] + bytes(cut * zeros))
    attest.Run.resume(loop.path, loop.key).seal()
    assert loop.names() == numbered(4) and loop.verify().decision == "allow"


def test_a_kill_just_after_a_batch_landed_doubles_no_job(loop):
    data = (path := loop.killed(5)).read_bytes()
    attest.Run.resume(loop.path, loop.key)._chain.lock.release()
    path.write_bytes(data)
    attest.Run.resume(loop.path, loop.key).seal()
    assert loop.names() == numbered(5) and loop.verify().decision == "allow"


@pytest.mark.parametrize("place", ["append", "_store"])
def test_ctrl_c_at_the_worst_moment_loses_and_doubles_nothing(loop, monkeypatch, place):
    run, owner = loop.start(6), journal.Journal if place == "append" else chain.Chain
    original = getattr(owner, place)

    def struck(self, *arguments):
        original(self, *arguments)
        monkeypatch.setattr(owner, place, original)
        if place == "append":
            self.entries.popitem()
        raise KeyboardInterrupt

    monkeypatch.setattr(owner, place, struck)
    with pytest.raises(KeyboardInterrupt):
        loop.step(run, 1)
    loop.step(run, 1)
    assert len(loop.names()) == 7
    run.seal()
    assert len(loop.names()) == 8 and loop.verify().decision == "allow"


JOURNALS = {
    "changed": lambda ours, theirs: [ours[0], ours[1].replace(b'"done"', b'"lost"'), ours[2]],
    "dropped": lambda ours, theirs: [ours[0], ours[2]],
    "reordered": lambda ours, theirs: [ours[1], ours[0], ours[2]],
    "repeated": lambda ours, theirs: [*ours, ours[2]],
    "borrowed": lambda ours, theirs: theirs,
    "added": lambda ours, theirs: [*ours, theirs[2]],
}


@pytest.mark.parametrize("change", JOURNALS.values(), ids=JOURNALS)
def test_resume_signs_nothing_that_another_wrote_into_the_journal(loop, change):
    ours, theirs = loop.killed(5), loop.killed(5, "other")
    ours.write_bytes(b"".join(change(entries(ours.read_bytes()), entries(theirs.read_bytes()))))
    with pytest.raises(EvidenceError, match="is not signed by key"):
        attest.Run.resume(loop.path, loop.key)
    assert links(loop.path) == [*numbered(2), "start"] and loop.verify().decision == "block"


@pytest.mark.parametrize("more", [1, 3])
def test_a_run_can_be_read_while_its_loop_goes_on(loop, more):
    run = loop.start(5)
    files = read_run(loop.path)
    loop.step(run, more)
    evidence = authenticate(files, load_trust(None, None, loop.public).signers)
    assert list(evidence.stages)[1:] == numbered(5 if more == 1 else 2)


def test_threads_share_a_journal(loop):
    with loop.start(0) as run, ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: (loop.step(run, 10), run.evidence()), range(4)))
    assert sorted(loop.names()) == numbered(40) and loop.verify().decision == "allow"


def test_a_run_takes_no_more_jobs_than_a_verifier_reads(loop, monkeypatch):
    monkeypatch.setattr(chain, "MAX_JOBS", 7)
    with loop.start(7) as run, pytest.raises(LimitError, match="takes 7 jobs"):
        loop.step(run, 1)
    assert loop.verify().decision == "allow"
    monkeypatch.setattr("verifier.core.chain.MAX_JOBS", 0)
    assert loop.verify().findings[0].check == "limits"


def test_a_journal_cannot_follow_the_seal(loop):
    data = (path := loop.killed(5)).read_bytes()
    attest.Run.resume(loop.path, loop.key).seal()
    path.write_bytes(data)
    assert "was added to the run" in loop.verify().findings[0].message


def test_only_a_signer_of_jobs_takes_up_a_journal(loop):
    worker, public = new_key(loop.folder / "worker")
    trust = loop.policy(stages={"job": [load_principal(public)]})
    loop.start(5, stage_keys={"job": worker})._chain.lock.release()
    with pytest.raises(InputError, match="does not let"):
        attest.Run.resume(loop.path, loop.key, **trust)
    attest.Run.resume(loop.path, loop.key, stage_keys={"job": worker}, **trust).seal()
    assert verifier.verify(loop.path, **trust).to_dict()["coverage"]["checked"] == 5


def batch_of(jobs, extra=b""):
    """From pairs of a job's name and its files by path."""
    members, parts = zip(*(journal.pack_job(name, files) for name, files in jobs), strict=True)
    record = json.loads(encode({"kind": "_jobs", "jobs": members}))
    return Draft("_jobs", record, {"jobs.bin": b"".join(parts) + extra}, [], [])


def files_of(name, draft):
    files = {file_path(name, file): data for file, data in draft.files.items()}
    return name, files | {record_path(name): encode(draft.record)}


def batched(loop, change=lambda jobs: jobs, **options):
    """The run with its jobs after the second in one batch, as `change` leaves them."""
    forgery = Forgery(loop.path)
    jobs = [files_of(name, forgery.stages.pop(name)) for name in list(forgery.stages)[3:]]
    forgery.stages = {"start": forgery["start"], "_jobs-000001": batch_of(change(jobs), **options)} | forgery.stages
    return forgery


def with_file(path, data):
    return lambda jobs: [(jobs[0][0], jobs[0][1] | {path: data}), *jobs[1:]]


FORGED = {
    "a job twice": (lambda jobs: [*jobs, jobs[0]], "two stages named"),
    "the name of a lone job": (
        lambda jobs: [("job-000001", {path.replace("3", "1"): data for path, data in jobs[0][1].items()})],
        "two stages named",
    ),
    "another kind of stage": (lambda jobs: [("reference", {"artifacts/reference.json": b"{}"})], "no name for a job"),
    "another stage's file": (with_file("artifacts/start.json", b"{}"), "not as one of its own"),
    "a false shared file": (with_file(f"artifacts/shared/{'0' * 64}.qasm", b"x"), "not as one of its own"),
    "a file that no check reads": (with_file("artifacts/job-000003/more.npy", b""), "is no file of a stage"),
    "no record": (lambda jobs: [(jobs[0][0], dict(list(jobs[0][1].items())[:2]))], "has no record"),
    "another job's result": (
        lambda jobs: with_file("artifacts/job-000003/results.npy", jobs[1][1]["artifacts/job-000004/results.npy"])(
            jobs
        ),
        "job-000003 is off by",
    ),
}


@pytest.mark.parametrize(("change", "message"), FORGED.values(), ids=FORGED)
def test_an_operator_who_signs_a_false_batch_is_blocked(loop, change, message):
    loop.start(6).seal()
    assert loop.verify(batched(loop).sign(loop.folder / "honest", loop.key)).decision == "allow"
    verdict = loop.verify(batched(loop, change).sign(loop.folder / "forged", loop.key))
    assert verdict.decision == "block" and message in verdict.findings[0].message


def test_a_batch_hides_no_bytes(loop):
    loop.start(6).seal()
    padded, doubled = batched(loop, extra=b"x"), batched(loop)
    batch = doubled["_jobs-000001"]
    doubled.stages["_jobs-000001"] = replace(batch, files=batch.files | {"more.bin": b""})
    for name, forgery in {"account for": padded, "nothing else": doubled}.items():
        assert name in loop.verify(forgery.sign(loop.folder / name, loop.key)).findings[0].message


@pytest.mark.parametrize("relinked", [False, True])
@pytest.mark.parametrize("how", ["drop", "add", "reorder", "borrow"])
def test_a_sealed_batch_cannot_be_changed(loop, how, relinked):
    """Without the key the digests give it away, and with it the seal."""
    loop.start(6).seal()
    loop.start(7, "other").seal()
    ours, theirs = (Forgery(loop.folder / name) for name in ("run", "other"))
    jobs = [files_of(name, ours.stages.pop(name)) for name in numbered(6)[2:]]
    changed = {
        "drop": jobs[1:],
        "add": [*jobs, files_of("job-000007", theirs["job-000007"])],
        "reorder": jobs[::-1],
        "borrow": [files_of("job-000003", theirs["job-000003"]), *jobs[1:]],
    }
    ours.stages["_jobs-000001"] = batch_of(changed[how])
    forged = ours.sign(loop.folder / "forged", loop.key)
    for folder in ("artifacts", "links", "attestations") if relinked else ("artifacts",):
        for path in (forged / folder).glob("_jobs-*"):
            copy = shutil.copytree if path.is_dir() else shutil.copyfile
            copy(path, loop.path / folder / path.name, **({"dirs_exist_ok": True} if path.is_dir() else {}))
    assert loop.verify().decision == "block"
