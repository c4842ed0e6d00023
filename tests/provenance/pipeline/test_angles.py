"""The range of the angles is a declared setting."""

import numpy as np
import pytest
from msgspec.structs import replace

from provenance.errors import InputError
from provenance.format.records import encode
from provenance.pipeline.encoding import encode_tables
from provenance.pipeline.records import Preprocessing

PAPER = Preprocessing("id", "label", None, [], 1, 3, 0)
TABLE = {"id": [1, 2, 3], "x": [10, 15, 20], "label": [0, 1, 0]}


@pytest.mark.parametrize(
    ("declared", "angles"), [(PAPER, [0, np.pi, 2 * np.pi]), (replace(PAPER, angles=(2, 4)), [2, 3, 4])]
)
def test_features_span_the_declared_range(declared, angles):
    assert np.ravel(encode_tables(TABLE, TABLE, declared).batch.features) == pytest.approx(angles)


def test_the_range_is_compared_and_the_papers_is_not_written():
    assert "angles" in next(PAPER.departures(replace(PAPER, angles=(2.0, 4.0))))
    assert b"angles" not in encode(PAPER)


@pytest.mark.parametrize("angles", [(1, 1), (2, 1), (0, float("nan")), (0, float("inf"))])
def test_an_unusable_range_is_refused(angles):
    with pytest.raises(InputError, match="angles"):
        Preprocessing("id", "label", None, [], 1, 3, 0, angles)
