"""A job's record means the same to the verifier, to `load_jobs` and to the report."""

import json

import numpy as np
import pytest
from qiskit.primitives import StatevectorEstimator
from qiskit.quantum_info import SparsePauliOp

import verifier
from provenance.errors import InputError
from provenance.jobs.objects import load_observables
from tests.support.jobs import VALUES, ansatz, found

JOB = "job-000001"


@pytest.fixture
def estimated(bench):
    """The user's own observable repeats a term, which Qiskit adds up."""
    observable = SparsePauliOp(["ZX", "IZ", "ZX"], [0.25, 2, 0.25])
    with bench.run() as run:
        run.wrap(StatevectorEstimator()).run([(ansatz(measured=False), observable, VALUES)]).result()
    assert bench.verify().decision == "allow"
    return bench


@pytest.mark.parametrize("twin", [("XZ", [0, 1]), ("ZX", [1, 0])])
def test_a_term_given_twice(estimated, twin):
    def change(forgery):
        pub = forgery[JOB].record["request"]["pubs"][0]
        terms = [[*twin, 0.125], ["XZ", [0, 1], 0.375], ["Z", [0], 2.0]]
        pub["observables"] = forgery[JOB].share(json.dumps({"shape": [], "qubits": 2, "terms": [terms]}), "json")

    forged = estimated.forge(change)
    found(estimated.verify(forged), "block", "a term twice")
    assert estimated.jobs(forged)[0].pubs()[0].observables.tolist() == {"ZX": 0.5, "IZ": 2}


def test_a_term_cannot_hide_behind_an_identity():
    with pytest.raises(InputError, match="'ZI'"):
        load_observables(b'{"shape":[],"qubits":2,"terms":[[["Z",[0],1],["ZI",[0,1],1]]]}')


def add_field(forgery, **field):
    forgery[JOB].record["results"][0]["fields"].append({"name": "c", "shape": [2, 50, 1], **field})
    forgery[JOB].set_array("results", np.append(forgery[JOB].array("results"), np.full(100, 3, np.uint8)))


def test_a_made_up_register_blocks_and_is_not_shown(estimated):
    forged = estimated.forge(lambda forgery: add_field(forgery, dtype="|u1", bits=2))
    report = verifier.make_report(forged, signer=estimated.public)
    found(report.verdict, "block", "no estimator returns")
    report.save(page := estimated.folder / "page.html")
    assert "Most frequent outcomes" not in page.read_text()


def twice(forgery):
    text = '{"default_precision":0.5,"default_precision":0}'
    forgery[JOB].record["request"]["backend"]["calibration"] = forgery[JOB].share(text, "json")


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (twice, "twice"),
        (lambda forgery: add_field(forgery, dtype="|b1"), "neither 0 nor 1"),
        (lambda forgery: add_field(forgery, dtype="|u1", name="evs"), "do not fit together"),
        (lambda forgery: forgery[JOB].files.update({"counts.json": b"{}"}), "no file of a stage"),
    ],
)
def test_a_second_reading_of_a_job(estimated, change, words):
    found(estimated.verify(estimated.forge(change)), "block", words)


def test_a_record_with_a_key_twice(estimated, monkeypatch):
    dumps = json.dumps
    monkeypatch.setattr(json, "dumps", lambda *a, **k: dumps(*a, **k).replace('"status":', '"status":"lost","status":'))
    found(estimated.verify(estimated.forge(lambda forgery: None)), "block", "key 'status' twice")
