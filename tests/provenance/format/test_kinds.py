"""The table of stage kinds is whole: each row has its record, check, view and comparison."""

import pytest

from provenance.format.kinds import KINDS, fits_kind
from provenance.format.records import StageRecord, kind_of
from verifier.contracts import MODULES
from verifier.diff.api import COMPARISONS
from verifier.report.api import SECTIONS

FIRST = (
    "start step interrupted seal transpile intent receipt job input circuit execution model anchor premise "
    "predictions evaluation reference"
)
"""The kinds of 0.1.0. Every other plain name is the users' for ever, so this list never grows."""


@pytest.mark.parametrize("name", KINDS)
def test_a_kind_has_its_record_check_view_and_comparison(name):
    kind = KINDS[name]
    assert kind_of(kind.record_type) == name and fits_kind(name, name)
    assert {module.__name__: module.CHECKS for module in MODULES}[f"verifier.contracts.{kind.check}"]
    assert kind.view in {"chain", *(section[0] for section in SECTIONS)}
    assert kind.aspect in dict(COMPARISONS)
    assert {*kind.uses, kind.listed_as or name} <= KINDS.keys()


def test_every_record_has_its_row():
    listed = {kind.record_type for kind in KINDS.values()}
    assert {each for each in StageRecord.__subclasses__() if each.__module__.startswith("provenance.")} == listed


def test_no_later_kind_takes_a_name_that_a_step_may_have():
    assert {name for name in KINDS if not name.startswith("_")} == set(FIRST.split())
    assert not fits_kind("_result", "step") and not fits_kind("_result-000001", "step")
