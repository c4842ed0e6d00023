import pytest

from provenance.errors import LimitError
from provenance.qasm import load_qasm
from tests.support.qasm_bombs import NAMES, bomb


@pytest.mark.parametrize("name", NAMES)
def test_a_bomb_is_refused(name):
    with pytest.raises(LimitError, match="limit of"):
        load_qasm(bomb(name))
