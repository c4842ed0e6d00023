import random
import re

import openqasm3
import pytest

from tests.support import ROOT
from tests.support.qasm_oracle import check_text

SEEDS = sorted((ROOT / "fuzz" / "seeds").iterdir())


@pytest.mark.parametrize("path", SEEDS, ids=lambda path: path.stem)
def test_a_seed_loads_and_no_mutant_of_it_crashes(path):
    text = path.read_text(encoding="utf-8")
    openqasm3.parse(check_text(text))
    tokens, choice = re.findall(r"\s+|[\w.$]+|.", text), random.Random(0)
    for _ in range(150):
        mutant = list(tokens)
        mutant[choice.randrange(len(tokens))] = choice.choice(tokens)
        check_text("".join(mutant))
