import pytest

from attest import Run, pack
from attest.drill.forgery import Forgery


@pytest.fixture(scope="session")
def mixed(demo, tmp_path_factory):
    """A folder with runs that the demo's policy allows, holds and blocks, named for that."""
    folder = tmp_path_factory.mktemp("mixed")
    pack(demo.run, folder / "allow.zip")
    Forgery(demo.run).sign(folder / "hold", demo.key("operator"))
    forgery = Forgery(demo.run)
    forgery["model"].record["kernel"] = "0" * 64
    forgery.sign(folder / "block", demo.key("operator"))
    Run(folder / "older" / "hold", demo.key("operator"))
    return folder


@pytest.fixture
def trust(demo):
    return "--policy", demo.trust["policy"], "--trust", demo.trust["trust"]
