"""Fixtures that every test may ask for."""

import datetime

import pytest

from tests.support import ROOT, SECRET


@pytest.fixture(scope="session")
def shared_data():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("The outside data sets are not in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def keys(tmp_path_factory):
    """A folder with ROLE.key and ROLE.pub for the owner, custodian, operator and a stranger."""
    from attest.signing import new_key

    folder = tmp_path_factory.mktemp("keys")
    for role in ("owner", "custodian", "operator", "stranger"):
        new_key(folder / role)
    return folder


@pytest.fixture
def make_policy(keys, tmp_path_factory):
    """Signs a policy with the given fields, and returns the arguments for `verifier.verify`."""
    from attest.policy import sign_policy
    from policies.policy import Policy
    from policies.principals import load_principal

    def make(**fields):
        roles = {role: [load_principal(keys / f"{role}.pub")] for role in ("operator", "custodian")}
        policy = Policy(**{"expires": datetime.date(2099, 1, 1), **roles, **fields})
        layout = tmp_path_factory.mktemp("policy") / "policy.layout"
        sign_policy(policy, keys / "owner.key", layout)
        return {"policy": layout, "trust": keys / "owner.pub"}

    return make


@pytest.fixture(scope="session")
def cli():
    """Runs the command in this process. The result has .exit_code, .stdout and .stderr."""
    from click.testing import CliRunner

    from attest.cli import main

    return lambda *arguments: CliRunner().invoke(main, ["--debug", *map(str, arguments)], catch_exceptions=False)


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """The default demo. Read it, and write elsewhere."""
    from attest.demo import Demo, breast_cancer

    return Demo.create(tmp_path_factory.mktemp("demo"), breast_cancer(SECRET))


@pytest.fixture(scope="session")
def small_table():
    """Columns of 50 rows in two classes that a feature map can partly tell apart."""
    import numpy as np

    values = np.random.default_rng(5).normal(size=(3, 50))
    values[0, ::2] += 2
    return {"a": values[0], "b": values[1], "c": values[2], "label": ["yes", "no"] * 25}


@pytest.fixture(scope="session")
def shot_demo(tmp_path_factory, small_table):
    """A small demo at 256 shots. Read it, and write elsewhere."""
    from attest.demo import Demo
    from attest.pipeline.split import split_table

    return Demo.create(tmp_path_factory.mktemp("shots"), split_table(small_table, "label", secret=SECRET), shots=256)
