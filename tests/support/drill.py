"""One small project, and its run under several policies."""

import shutil
from functools import cache

import numpy as np
import pytest
from msgspec.structs import replace

from attest.calibration import sign_calibration
from attest.demo import Demo
from attest.drill import run_drill
from attest.drill.forgery import Forgery
from attest.pipeline import calibrate_pipeline
from attest.pipeline.split import split_table
from attest.policy import read_policy, sign_policy
from policies.policy import Audit, Evaluation
from tests.support import SECRET


@pytest.fixture(scope="session")
def project(tmp_path_factory):
    """40 items to evaluate and 60 to calibrate on, which the model gets partly right."""
    values = np.random.default_rng(3).normal(size=(2, 200))
    values[0, ::2] += 2
    table = {"a": values[0], "b": values[1], "label": ["secret-yes", "secret-no"] * 100}
    return Demo.create(tmp_path_factory.mktemp("project"), split_table(table, "label", secret=SECRET))


@pytest.fixture(scope="session")
def policies(project, tmp_path_factory):
    policy, path = read_policy(project.folder / "policy.toml"), tmp_path_factory.mktemp("audit") / "calibration.json"
    calibration = calibrate_pipeline(project.folder / "run.toml", project.folder / "private" / "pool.csv")
    sign_calibration(calibration, project.key("owner"), path)
    unpinned = replace(policy.pipeline, batch=None)
    alone = replace(policy, custodian=[], evaluation=Evaluation())

    def audit(*settings):
        return Audit(*settings, calibration=path.read_text())

    def claiming(claim, **fields):
        return replace(policy, evaluation=replace(policy.evaluation, claim=claim, **fields))

    return {
        "item": policy,
        "aggregate": claiming("aggregate"),
        "conclusion": claiming("conclusion", materiality=0.06),
        "audited": replace(policy, pipeline=unpinned, audit=audit()),
        "no custodian": replace(alone, audit=audit()),
        "label counts": replace(alone, pipeline=unpinned, audit=audit("I_Ym", "P2")),
        "serve always": replace(alone, pipeline=unpinned, audit=Audit(response="P0")),
        "self-attested": replace(policy, self_attested=True, custodian=policy.operator, evaluation=Evaluation()),
        "any circuit": replace(policy, circuits=[]),
        "uncovered": replace(alone, audit=audit("I_X", "P3")),
        "unpinned": replace(policy, pipeline=unpinned),
    }


@pytest.fixture(scope="session")
def signed(project, tmp_path_factory):
    """The arguments of a drill under a policy. The run has no reference yet, which the drill makes for itself."""
    run = Forgery(project.run).sign(tmp_path_factory.mktemp("bare") / "run", project.key("operator"))

    def sign(policy):
        sign_policy(policy, project.key("owner"), layout := tmp_path_factory.mktemp("policy") / "policy.layout")
        return run, layout, project.trust["trust"]

    return sign


@pytest.fixture(scope="session")
def drilled(policies, signed):
    @cache
    def drill(name, *only, trials=1):
        return run_drill(*signed(policies[name]), trials=trials, only=only, workers=1)

    return drill


@pytest.fixture(scope="session")
def public(project, tmp_path_factory):
    """The project as an outsider has it: no private key, no opening and no label."""
    ignored = shutil.ignore_patterns("*.key", "*.opening", "private")
    return shutil.copytree(project.folder, tmp_path_factory.mktemp("public") / "project", ignore=ignored)
