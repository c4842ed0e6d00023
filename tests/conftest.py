"""Rules for every test: loopback only, seeded properties, and no silent skips in CI."""

import datetime
import os
import sys
from importlib import import_module
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# Test processes already fill the cores.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS"):
    os.environ.setdefault(variable, "1")
os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
os.environ["NO_PROXY"] = os.environ["no_proxy"] = "127.0.0.1,localhost"

# Commands split alike every time. In Python, pass `secret=SECRET`.
os.environ["QATTEST_SPLIT_SECRET_FILE"] = str(SECRET_FILE := Path(__file__).with_name("split.secret"))
SECRET = SECRET_FILE.read_bytes()

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

LOOPBACK = Path(__file__).with_name("loopback")
import_module("tests.loopback.sitecustomize")
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, (str(LOOPBACK), os.environ.get("PYTHONPATH"))))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.skipped and os.environ.get("CI") == "true" and not item.get_closest_marker("live"):
        report.outcome = "failed"
        report.longrepr = f"A skip is a failure in CI: {report.longrepr}"
    return report


def pytest_configure(config):
    config.addinivalue_line("markers", "live: needs an account with a live service; opt-in")


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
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
    from provenance.format.records import FORMAT

    def make(**fields):
        roles = {role: [load_principal(keys / f"{role}.pub")] for role in ("operator", "custodian")}
        policy = Policy(**{"format": FORMAT, "expires": datetime.date(2099, 1, 1), **roles, **fields})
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
