import numpy as np
import pytest
from qiskit_aer.primitives import SamplerV2

import attest
import provenance
from attest.drill.forgery import Forgery
from attest.kernels import attest_kernel

ZZ = provenance.feature_map("zz", 3)
TRAIN, TEST = np.split(np.random.default_rng(7).uniform(0, 2 * np.pi, (18, 3)), [12])
BLOCKS = [(TRAIN, None), (TEST, TRAIN)]


def rotated(strength, base=ZZ):
    changed = base.copy()
    changed.rz(strength * changed.parameters[0], 0)
    return changed


def caught(verdict):
    """The checks that did not allow, each with its gravest decision."""
    return {finding.check: finding.decision for finding in reversed(verdict.findings)}


def interrupt_sampler(monkeypatch, at):
    """Press Ctrl-C during one call of Aer's sampler. The list returned grows with each call."""
    honest, calls = SamplerV2.run, []

    def counted(*arguments, **options):
        calls.append(None)
        if len(calls) == at:
            raise KeyboardInterrupt
        return honest(*arguments, **options)

    monkeypatch.setattr(SamplerV2, "run", counted)
    return calls


@pytest.fixture(scope="session")
def make_run(keys, tmp_path_factory):
    def make(feature_map=ZZ, blocks=BLOCKS, **settings):
        path = tmp_path_factory.mktemp("kernel") / "run"
        with attest.Run(path, keys / "operator.key") as run:
            attest_kernel(run, feature_map, blocks, name="execution", **settings)
        return path

    return make


@pytest.fixture(scope="session")
def exact(make_run):
    return make_run()


@pytest.fixture(scope="session")
def sampled(make_run):
    return make_run(shots=256, seed=1)


@pytest.fixture
def approve(make_policy):
    """The arguments for verifying under a policy that approves one map."""
    return lambda feature_map=ZZ, **fields: make_policy(circuits=[provenance.canonical_qasm(feature_map)], **fields)


@pytest.fixture
def forge(keys, tmp_path_factory):
    """Changes a copy of a run, and signs all of it again with the operator's own key."""

    def sign(run, change):
        forgery = Forgery(run)
        change(forgery)
        return forgery.sign(tmp_path_factory.mktemp("forged") / "run", keys / "operator.key")

    return sign
