"""A run that is larger than what is kept in memory: the same answers, and never a byte that was not signed."""

import tracemalloc

import numpy as np
import pytest
from click.testing import CliRunner
from qiskit import ClassicalRegister, QuantumCircuit
from qiskit.primitives import StatevectorSampler

import attest
import provenance
import verifier
from attest.cli import main
from attest.drill.forgery import Forgery
from attest.signing import new_key
from provenance.errors import OUT_OF_MEMORY, EvidenceError
from verifier import api
from verifier.core import vault
from verifier.core.chain import authenticate
from verifier.decoded import late
from verifier.reading.runs import read_run
from verifier.reading.trust import load_trust
from verifier.recomputation import finished_pubs

RESULTS = "artifacts/job-000002/results.npy"


@pytest.fixture
def made(tmp_path):
    key, public = new_key(tmp_path / "operator")
    circuit = QuantumCircuit(10)
    circuit.h(range(9))
    circuit.measure_all()
    split = QuantumCircuit(10)
    split.add_register(ClassicalRegister(9, "many"), ClassicalRegister(1, "one"))
    split.h(range(1, 10))
    split.measure(range(10), range(10))
    with attest.Run(tmp_path / "run", key) as run:
        for each in (circuit, circuit, split):
            run.wrap(StatevectorSampler()).run([each], shots=501).result()
    return run.path, public


@pytest.fixture
def nothing_kept(monkeypatch):
    for module, names in ((vault, ("KEPT", "KEPT_SMALL")), (late, ("KEPT", "SMALL"))):
        for name in names:
            monkeypatch.setattr(module, name, 0)


def flip(path):
    data = path.read_bytes()
    path.write_bytes(data[:-1] + bytes([data[-1] ^ 1]))


def opened(run, public):
    return authenticate(read_run(run), load_trust(None, None, public).signers)


@pytest.mark.parametrize("packed", [False, True])
def test_the_verdict_is_the_same(made, request, packed):
    run, public = attest.pack(made[0]) if packed else made[0], made[1]
    kept = verifier.verify(run, signer=public).to_dict()
    request.getfixturevalue("nothing_kept")
    assert verifier.verify(run, signer=public).to_dict() == kept and kept["coverage"]["checked"] == 3
    assert {change.status for change in verifier.diff_runs(run, made[0], signer=public).changes} == {"same"}


def test_packed_columns_are_the_bits(made):
    for pub in finished_pubs(evidence := opened(*made)):
        assert np.array_equal(pub.columns(evidence), np.packbits(pub.bits(evidence), axis=1).swapaxes(1, 2))


@pytest.mark.parametrize("change", [flip, lambda path: path.unlink(), lambda path: path.write_bytes(b"")])
def test_a_file_that_changes_after_it_was_authenticated_is_never_seen(made, nothing_kept, change):
    evidence = opened(*made)
    change(made[0] / RESULTS)
    with pytest.raises(EvidenceError, match="changed while the run was being checked"):
        evidence.stage("job-000002").read("results.npy")


def test_a_change_blocks_even_if_a_check_passes_over_it(made, nothing_kept, monkeypatch):
    def gather(evidence, *rest):
        flip(made[0] / RESULTS)
        with pytest.raises(EvidenceError):
            evidence.stage("job-000002").read("results.npy")
        flip(made[0] / RESULTS)
        return honest(evidence, *rest)

    honest = api.gather
    monkeypatch.setattr(api, "gather", gather)
    assert verifier.verify(made[0], signer=made[1]).decision == "block"


def test_a_large_file_is_never_held_whole(tmp_path, monkeypatch):
    key, public = new_key(tmp_path / "operator")
    with attest.Run(tmp_path / "run", key) as run:
        run.attest("train", files={"weights.bin": bytes(2**25)})
    verifier.diff_runs(run.path, run.path, signer=public), verifier.verify(run.path, signer=public)  # the imports
    monkeypatch.setattr(vault, "KEPT", 2**20)
    tracemalloc.start()
    try:
        archive = attest.pack(run.path)
        assert verifier.verify(archive, signer=public).decision == "allow"
        assert not [c for c in verifier.diff_runs(run.path, archive, signer=public).changes if c.status != "same"]
        assert tracemalloc.get_traced_memory()[1] < 2**23
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(("place", "status"), [("verifier.api.authenticate", 2), ("verifier.decoded.jobs.read_job", 3)])
def test_running_out_of_memory_is_said_plainly(made, monkeypatch, place, status):
    def fail(*_):
        raise MemoryError

    monkeypatch.setattr(place, fail)
    result = CliRunner().invoke(main, ["verify", str(made[0]), "--signer", str(made[1])])
    assert result.exit_code == status and OUT_OF_MEMORY in " ".join(result.output.split())


def test_equal_kernels_are_stored_once(tmp_path, nothing_kept):
    key, public = new_key(tmp_path / "operator")
    rows = np.random.default_rng(0).uniform(0, 6, (30, 2))
    with attest.Run(tmp_path / "run", key) as run:
        kernel = attest.AttestedKernel(run, provenance.feature_map("zz", 2))
        for _ in range(3):
            kernel.evaluate(rows)
    assert len([path for path in run.path.rglob("*.npy") if path.stat().st_size > 7000]) == 1
    assert verifier.verify(run.path, signer=public).decision == "allow"

    def forged(name, change):
        change((forgery := Forgery(run.path))["execution-000002"])
        return verifier.verify(forgery.sign(tmp_path / name, key), signer=public).decision

    def other_kernel(draft):
        draft.set_array("kobs0", np.eye(30))
        draft.shared.append(("npy", data := draft.files.pop("kobs0.npy")))
        draft.record["shared"] = dict.fromkeys(draft.record["shared"], provenance.format.records.sha256(data))

    assert forged("same", lambda draft: None) == "allow"
    assert forged("other", other_kernel) == "block"
    assert forged("both", lambda draft: draft.set_array("kobs0", np.eye(30))) == "block"
    assert forged("stray", lambda draft: draft.record["shared"].update({"z.npy": "0" * 64})) == "block"
