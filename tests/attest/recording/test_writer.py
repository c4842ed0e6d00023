"""A run has one writer, survives Ctrl-C anywhere, and never outgrows its readers."""

import contextlib
import errno
import itertools
import os
import signal
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.primitives import StatevectorEstimator, StatevectorSampler
from qiskit_ibm_runtime import SamplerV2

import attest
import provenance
from attest import ibm as attest_ibm
from attest.recording import lock, room
from attest.recording.anchors import anchor_run
from attest.run import Run
from provenance.errors import InputError, LimitError, Pending
from provenance.files import write_file, write_files
from tests.support.interruptions import trials
from tests.support.jobs import VALUES, ansatz, found, status
from verifier.providers.ibm.api import PATIENCE
from verifier.reading import runs as runfiles

forks = pytest.mark.skipif(os.name != "posix", reason="needs fork")


def coin():
    circuit = QuantumCircuit(1)
    circuit.h(0)
    return circuit.measure_all(inplace=False)


def in_child(work):
    """What `work` returns or raises in a forked child, as text."""
    reader, writer = os.pipe()
    if not (child := os.fork()):
        try:
            os.write(writer, str(work()).encode())
        except BaseException as error:
            os.write(writer, repr(error).encode())
        finally:
            os._exit(0)
    os.close(writer)
    os.waitpid(child, 0)
    with open(reader) as stream:
        return stream.read()


class Counting(StatevectorSampler):
    started = 0

    def run(self, pubs, **options):
        self.started += 1
        return super().run(pubs, **options)


@forks
def test_a_forked_child_neither_writes_nor_seals_nor_unlocks(bench):
    with bench.run() as run:
        sampler = run.wrap(StatevectorSampler())
        for work in (lambda: sampler.run([coin()]), lambda: run.attest("fit"), run.seal):
            assert "forked child" in in_child(work)
        assert in_child(lambda: run.__exit__(None, None, None)) == "None"
        assert "being written by another" in in_child(lambda: Run.resume(bench.path, bench.key))
        assert "being written by another" in in_child(lambda: anchor_run(bench.path, bench.key))
        sampler.run([coin()]).result()
    assert run.stages == ["start", "job-000001", "seal"] and bench.verify().decision == "allow"


@forks
def test_a_kill_frees_the_run_although_a_worker_lives_on(bench):
    (hold, release), (ready, say_ready) = os.pipe(), os.pipe()
    if not (parent := os.fork()):
        try:
            with bench.run():
                if not os.fork():
                    os.close(release)
                    os.write(say_ready, b".")
                    os.read(hold, 1)
                    os._exit(0)
                os.read(ready, 1)
                os.kill(os.getpid(), signal.SIGKILL)
        finally:
            os._exit(1)
    try:
        assert os.waitpid(parent, 0)[1] == signal.SIGKILL
        Run.resume(bench.path, bench.key).seal()
    finally:
        for descriptor in (hold, release, ready, say_ready):
            os.close(descriptor)
    assert bench.verify().decision == "allow"


def test_an_open_block_is_not_resumed_even_under_another_name(bench):
    with bench.run() as run:
        (alias := bench.folder / "latest").symlink_to(bench.path)
        with pytest.raises(InputError, match="being written by another"):
            Run.resume(alias, bench.key)
        run.attest("fit")
    assert bench.verify().decision == "allow"


def test_an_object_that_was_left_behind_gives_way_and_adds_no_more(bench):
    old = bench.run()
    new = Run.resume(bench.path, bench.key)
    new.attest("fit")
    with pytest.raises(InputError, match="Another writer has added"):
        old.attest("other")
    new.seal()
    assert bench.verify().decision == "allow"


def test_a_disk_without_locks_is_named(bench, monkeypatch, caplog):
    def unsupported(*_, **__):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(lock, "lock_descriptor", unsupported)
    bench.run().seal()
    assert "has no locks" in caplog.text and bench.verify().decision == "allow"


def test_two_resumes_at_once_pay_once(bench, ibm, service, backend, isa, monkeypatch):
    def resume():
        with attest_ibm.using(service):
            attest_ibm.resume(bench.path, bench.key)

    def second():
        with pytest.raises(InputError, match="being written by another"):
            resume()
        refused.append(True)

    def slow_upload(serve):
        (thread := threading.Thread(target=second)).start()
        thread.join()
        return serve()

    refused = []
    monkeypatch.setattr(PATIENCE, "rate_limit", 0.003)
    ibm.fail("POST /jobs", status(429), 20)
    with pytest.raises(Exception, match="resume"), bench.run() as run:
        run.wrap(SamplerV2(backend)).run([(isa, VALUES)], shots=5)
    ibm.faults.clear()
    ibm.fail("POST /jobs", slow_upload)
    resume()
    assert refused and len(ibm.jobs) == 1 and bench.verify().decision == "allow"


def test_a_pending_run_is_free_for_the_next_process(bench, ibm, service, backend, isa):
    ibm.paused = True
    with pytest.raises(Pending), attest_ibm.using(service, wait=False), bench.run() as run:
        run.wrap(SamplerV2(backend)).run([(isa, VALUES)], shots=5)
    assert in_child(lambda: Run.resume(bench.path, bench.key).resumed) == "True"


def stopped_at(place, names, work):
    """Whether `work` got as far as the `place`-th return from a function in `names`, where Ctrl-C then strikes."""
    count = itertools.count()

    def watch(frame, event, function):
        name = frame.f_code.co_name if event == "return" else function.__name__ if event == "c_return" else None
        ours = Path(frame.f_code.co_filename).is_relative_to(Path(attest.__file__).parent) if name in names else False
        if ours and next(count) == place:
            raise KeyboardInterrupt

    sys.setprofile(watch)
    try:
        work()
    except KeyboardInterrupt:
        return True
    finally:
        sys.setprofile(None)
    return False


def test_ctrl_c_that_is_caught_signs_no_job_twice(bench):
    for place in itertools.count():
        with bench.run(f"run{place}") as run:
            job = run.wrap(StatevectorSampler()).run([coin()], shots=3)
            stopped = stopped_at(place, {"write", "replace", "_count", "_note", "append", "add", "_add"}, job.result)
        assert len(bench.jobs(run.path)) == 1 and bench.verify(run.path).decision == "allow"
        if not stopped:
            break
    assert place > 10


def test_ctrl_c_that_is_caught_signs_no_stage_of_an_ibm_job_twice(bench, ibm, service, backend, isa):
    for place in itertools.count():
        with attest_ibm.using(service), bench.run(f"run{place}") as run:
            work = lambda: run.wrap(SamplerV2(backend)).run([(isa, VALUES)], shots=3).result()  # noqa: E731
            stopped = stopped_at(place, {"_sync_earlier", "next_name", "_store", "sign_outcome"}, work)
        assert bench.verify(run.path).decision == "allow"
        if not stopped:
            break
    assert place > 6


@forks
def test_signals_at_random_moments(tmp_path):
    tally = trials(tmp_path, 20, seed=1)
    assert {resumed for _, _, resumed in tally} == {"allow"} and "block" not in {left for _, left, _ in tally}


def test_a_run_that_was_killed_as_it_began_resumes(bench):
    bench.run()
    (link,) = bench.path.glob("links/*")
    link.rename(f"{link}.draft")
    with Run.resume(bench.path, bench.key) as run:
        run.wrap(StatevectorSampler()).run([coin()])
    assert bench.verify().decision == "allow"


@pytest.mark.parametrize("stage", ["anchor-000001", "reference"])
def test_a_kill_after_the_seal_holds_until_it_is_cleared(bench, stage):
    with bench.run() as run:
        run.wrap(StatevectorSampler()).run([coin()])
    write_file(run.path / f"links/{stage}.0123abcd.link.draft", b"{")
    write_file(run.path / f"artifacts/{stage}.json", b"")
    found(bench.verify(), "hold", "cut short")
    write_file(run.path / "artifacts/job-000002.json", b"{}")  # a draft excuses no other file
    found(bench.verify(), "block", "job-000002.json was added")
    (run.path / "artifacts/job-000002.json").unlink()
    Run.resume(run.path, bench.key)
    assert bench.verify().decision == "allow"


def test_a_draft_of_a_job_in_a_sealed_run_blocks(bench):
    bench.run().seal()
    write_file(bench.path / "links/job-000001.0123abcd.link.draft", b"{")
    found(bench.verify(), "block", "was added")


def test_a_result_that_cannot_be_signed_is_recorded_as_a_failure(bench):
    class Wordy(StatevectorSampler):
        def _run_pub(self, pub):
            result = super()._run_pub(pub)
            return type(result)(type(result.data)(meas=np.array(["heads"])))

    with pytest.raises(InputError, match="only numbers and bits"), bench.run() as run:
        job = run.wrap(Wordy()).run([coin()])
        with contextlib.suppress(InputError):
            job.result()
        job.result()  # asking again hands out nothing that is unsigned
    assert run.stages == ["start", "job-000001", "interrupted-000001"]
    assert [job.record.status for job in bench.jobs()] == ["failed"]


def test_a_job_whose_record_would_not_read_back_is_not_started(bench):
    run = bench.run()
    with pytest.raises(InputError, match="description"):
        run.wrap(StatevectorEstimator()).run([(ansatz(False), "ZZ", VALUES.reshape((1,) * 30 + VALUES.shape))])
    assert run.stages == ["start"]


@pytest.fixture
def small_limits(monkeypatch):
    monkeypatch.setattr(room, "SPARE_BYTES", 20_000)
    monkeypatch.setattr(room, "SPARE_FILES", 20)
    return lambda name, limit: monkeypatch.setattr(runfiles, name, limit)


@pytest.mark.parametrize(("name", "limit"), [("MAX_RUN_BYTES", 300_000), ("MAX_FILES", 150)])
@pytest.mark.parametrize("read", [True, False])
def test_a_full_run_stops_before_the_job_and_still_seals(bench, small_limits, name, limit, read):
    small_limits(name, limit)
    sampler = Counting()
    with pytest.raises(LimitError, match="several runs"), bench.run() as run:
        for _ in range(100):
            job = run.wrap(sampler).run([coin()], shots=5000 if name == "MAX_RUN_BYTES" else 5)
            if read:
                job.result()
    with Run.resume(bench.path, bench.key) as run, pytest.raises(LimitError):
        for _ in range(100):
            run.attest("notes", files={"notes.txt": bytes(10_000)})
    assert len(bench.jobs()) == sampler.started > 1
    assert bench.verify().decision == bench.verify(attest.pack(bench.path)).decision == "allow"


def test_a_search_over_kernels_stops_while_the_run_can_be_read(bench, small_limits):
    small_limits("MAX_RUN_BYTES", 400_000)
    with bench.run() as run, pytest.raises(LimitError, match="several runs"):
        kernel = attest.AttestedKernel(run, provenance.feature_map("zz", 2))
        for seed in range(100):
            kernel.evaluate(np.random.default_rng(seed).uniform(0, 3, (60, 2)))
    assert "execution-000003" in run.stages and bench.verify().decision == "allow"


def test_no_job_goes_to_ibm_without_room_for_its_result(bench, ibm, backend, isa, small_limits):
    small_limits("MAX_RUN_BYTES", 5_000_000)
    with pytest.raises(LimitError, match="several runs"):
        bench.run().wrap(SamplerV2(backend)).run([(isa, VALUES)], shots=3_000_000)
    assert not ibm.jobs


@forks
@pytest.mark.parametrize("force", [False, True])
def test_a_killed_pack_leaves_no_archive(bench, force):
    def killed():
        os.fsync = lambda _: os.kill(os.getpid(), signal.SIGKILL)
        attest.pack(bench.path, force=force)

    bench.run().seal()
    assert in_child(killed) == "" and not list(bench.folder.glob("*.zip"))
    assert runfiles.read_run(attest.pack(bench.path)) == runfiles.read_run(bench.path)


def test_files_that_belong_together_appear_together(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(OSError, match=r"b\.pub"):
        write_files({tmp_path / "a.key": b"1", tmp_path / "file/b.pub": b"2"})
    with pytest.raises(LimitError, match="reads up to 3"):
        write_file(tmp_path / "large", b"1234", limit=3)
    assert os.listdir(tmp_path) == ["file"]
