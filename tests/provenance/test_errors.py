import pickle
import re

from attest.run import Pending
from provenance import errors
from tests.support import ROOT


def test_every_error_is_defined_in_one_module():
    sources = [
        path for name in ("attest", "verifier", "policies", "provenance") for path in ROOT.glob(f"{name}/**/*.py")
    ]
    error_class = re.compile(r"^\s*class \w+\(.*(Error|\bException)\)", re.MULTILINE)
    assert [path for path in sources if error_class.search(path.read_text("utf-8"))] == [ROOT / "provenance/errors.py"]


def test_the_names_in_the_manual_are_these_errors():
    assert Pending is errors.Pending and issubclass(errors.LimitError, ValueError)


def test_a_providers_status_survives_the_way_back_from_a_worker():
    copy = pickle.loads(pickle.dumps(errors.ProviderError("No such job.", 404)))
    assert (str(copy), copy.status, copy.refused) == ("No such job.", 404, True)
