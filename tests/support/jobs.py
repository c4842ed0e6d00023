import json
import re
import time

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector

import attest
import verifier
from attest.drill.forgery import Forgery
from tests.support.ibm_stand_in import StandIn
from verifier.contracts import appraise
from verifier.core.verdict import PubEvidence
from verifier.providers.ibm.api import PATIENCE
from verifier.toolkit import AuditorInputs, examine

VALUES = np.array([[0.3, 1.1], [2.0, 0.7]])


def ansatz(measured=True, angle=0.4):
    x, circuit = ParameterVector("x", 2), QuantumCircuit(2)
    circuit.ry(x[0], 0)
    circuit.cx(0, 1)
    circuit.rx(2 * x[1] + angle, 1)
    return circuit.measure_all(inplace=False) if measured else circuit


def found(verdict, decision, text):
    """Assert the decision, and that one of the findings which led to it says `text`."""
    assert verdict.decision == decision, verdict.findings
    assert any(text in each.message for each in verdict.findings if each.decision == decision), verdict.findings


def blind(verdict, text):
    return any(text in region for region in verdict.blind_regions)


class Faulty(StandIn):
    """`fail("POST /jobs", how)` lets `how(serve)` answer the next request whose method and path match."""

    def __init__(self):
        super().__init__()
        self.faults, self.requests = [], []

    def fail(self, pattern, how, times=1):
        self.faults += [(pattern, how)] * times

    def answer(self, method, path, query, body, token):
        request = f"{method} {path.removeprefix('/experimental')}"
        self.requests.append(request)
        serve = lambda: StandIn.answer(self, method, path, query, body, token)  # noqa: E731
        for index, (pattern, _) in enumerate(self.faults):
            if re.fullmatch(pattern, request):
                return self.faults.pop(index)[1](serve)
        return serve()

    @property
    def job(self):
        (only,) = self.jobs.values()
        return only


def status(code):
    return lambda serve: (code, {"errors": [{"message": "A fault."}]})


def accepted_then(code):
    return lambda serve: serve() and (code, {})


def accepted_then_silent(serve):
    serve()
    time.sleep(0.5)


@pytest.fixture(scope="module")
def stand_in():
    with Faulty() as server, pytest.MonkeyPatch.context() as patch:
        patch.setenv("USAGE_DATA_OPT_OUT", "True")  # the client would walk the stack for each request
        patch.setattr(PATIENCE, "pause", 0.001)
        patch.setattr(PATIENCE, "attempts", 2)
        yield server


@pytest.fixture(scope="module")
def service(stand_in):
    from qiskit_ibm_runtime import QiskitRuntimeService

    return QiskitRuntimeService()


@pytest.fixture(scope="module")
def backend(service):
    return service.backend("ibm_fez")


@pytest.fixture(scope="module")
def isa(backend):
    from qiskit import transpile

    return transpile(ansatz(), backend, optimization_level=1, seed_transpiler=1)


@pytest.fixture
def ibm(stand_in, service):
    """The stand-in with no jobs and no faults."""
    for state in (stand_in.jobs, stand_in.results, stand_in.executed, stand_in.faults, stand_in.requests):
        state.clear()
    stand_in.paused = False
    return stand_in


class Bench:
    """One operator and an auditor who trusts their key."""

    def __init__(self, folder, keys):
        self.folder, self.path = folder, folder / "run"
        self.key, self.public = keys / "operator.key", keys / "operator.pub"
        self._copies = 0

    def run(self, name="run", **options):
        return attest.Run(self.folder / name, self.key, **options)

    def verify(self, path=None, **given):
        return verifier.verify(path or self.path, **({} if "policy" in given else {"signer": self.public}), **given)

    def fetched(self, service=None, **policy):
        """The number of pubs that count as fetched."""
        trust = policy or {"signer": self.public}
        outcomes = appraise(examine(self.path, **trust, inputs=AuditorInputs(service=service)).case)
        return sum(isinstance(each, PubEvidence) and each.basis == "fetched" for each in outcomes)

    def jobs(self, path=None):
        return verifier.load_jobs(path or self.path, signer=self.public)

    def forge(self, change, path=None):
        """A copy of the run after `change(forgery)`, signed again with the operator's own key."""
        forgery = Forgery(path or self.path)
        change(forgery)
        self._copies += 1
        return forgery.sign(self.folder / f"forged-{self._copies}", self.key)


@pytest.fixture
def bench(tmp_path, keys):
    return Bench(tmp_path, keys)


def edit_json(draft, name, change):
    content = json.loads(draft.files[name])
    change(content)
    draft.files[name] = json.dumps(content).encode()
