import html
import itertools
import re
import shutil

import pytest
from qiskit import QuantumCircuit

import attest
from attest.drill.forgery import Forgery


def section(page, name):
    """The HTML of one part of a page, or None."""
    found = re.search(rf'<(section|header)[^>]* id="{name}">(.*?)</\1>', page, re.S)
    return found and found[2]


def words(markup):
    return " ".join(
        html.unescape(re.sub(r"</?(sub|b|a|code)\b[^>]*>|(<[^>]*>)", lambda m: " " * bool(m[2]), markup)).split()
    )


def ghz(width, measured=True):
    circuit = QuantumCircuit(width)
    circuit.h(0)
    for qubit in range(width - 1):
        circuit.cx(qubit, qubit + 1)
    return circuit.measure_all(inplace=False) if measured else circuit


@pytest.fixture(scope="session")
def signer(keys):
    return {"signer": keys / "operator.pub"}


@pytest.fixture(scope="session")
def fresh(tmp_path_factory):
    folder, numbers = tmp_path_factory.mktemp("runs"), itertools.count()
    return lambda: folder / f"run{next(numbers)}"


@pytest.fixture(scope="session")
def make_run(keys, fresh):
    def make(work):
        with attest.Run(path := fresh(), keys / "operator.key") as run:
            work(run)
        return path

    return make


@pytest.fixture(scope="session")
def forge(keys, fresh):
    """A copy of a run, changed by `change(forgery)` and signed again."""

    def make(run, change, key=None, **options):
        change(forgery := Forgery(run))
        return forgery.sign(fresh(), key or keys / "operator.key", **options)

    return make


@pytest.fixture(scope="session")
def relabel(demo, fresh):
    """The demo with the labels of two items swapped: `alike` says whether they have the same prediction."""

    def make(alike):
        forgery = Forgery(demo.run)
        said = dict(zip(forgery["predictions"].record["ids"], forgery["predictions"].record["labels"], strict=True))
        labels = demo.labels(list(said))
        pairs = itertools.combinations(said, 2)
        one, other = next((a, b) for a, b in pairs if labels[a] != labels[b] and (said[a] == said[b]) == alike)
        labels |= {one: labels[other], other: labels[one]}
        return demo.finish(forgery, "predictions", fresh(), labels)

    return make


@pytest.fixture(scope="session")
def swapped(relabel):
    return relabel(alike=False)


@pytest.fixture(scope="session")
def unreferenced(demo, forge):
    return forge(demo.run, lambda _: None, demo.key("operator"))


@pytest.fixture(scope="session")
def tampered(demo, fresh):
    run = shutil.copytree(demo.run, fresh())
    path = run / "artifacts" / "evaluation.json"
    path.write_bytes(path.read_bytes().replace(b"balanced_accuracy", b"UNSIGNED_metric"))
    return run


@pytest.fixture(scope="session")
def device_run(make_run):
    """A compiled circuit on a model of a device, a falling series of estimates, and a step."""
    from qiskit.circuit import Parameter
    from qiskit.primitives import StatevectorEstimator
    from qiskit_ibm_runtime import SamplerV2

    from attest.jobs import resolve_backend

    def work(run):
        backend = resolve_backend("fake_manila")
        isa = run.transpile(ghz(2), backend, initial_layout=[3, 4], optimization_level=1)
        run.wrap(SamplerV2(backend)).run([isa], shots=200).result()
        turn, estimator = QuantumCircuit(1), run.wrap(StatevectorEstimator())
        turn.ry(Parameter("t"), 0)
        for angle in (0, 1, 2, 3):
            estimator.run([(turn, "Z", [angle])]).result()
        run.attest("fit", files={"notes.txt": b"done"}, metrics={"energy": -0.99})

    return make_run(work)
