"""Rules for every test: loopback only, seeded properties, and no silent skips in CI."""

import gc
import os
import sys
from importlib import import_module
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("tests.support")
pytest_plugins = ["tests.support.fixtures"]

# By default the collector walks the objects of the large libraries so often that it takes a sixth of the time.
gc.set_threshold(50_000, 20, 20)

# Test processes already fill the cores.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS"):
    os.environ.setdefault(variable, "1")
os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
os.environ["NO_PROXY"] = os.environ["no_proxy"] = "127.0.0.1,localhost"

# Commands split alike every time. In Python, pass `secret=SECRET`.
os.environ["QATTEST_SPLIT_SECRET_FILE"] = str(Path(__file__).parent / "support" / "split.secret")

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

LOOPBACK = Path(__file__).parent / "support" / "loopback"
import_module("tests.support.loopback.sitecustomize")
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
