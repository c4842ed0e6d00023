"""Coverage-guided fuzzing of the OpenQASM loader. From the repository's root, with the `fuzz` extra:

    python -m fuzz.fuzz_qasm CORPUS_FOLDER fuzz/seeds -max_total_time=300 -timeout=10

Keep each input that it finds in tests/provenance/qasm/test_fuzzed.py.
"""

import random
import re
import sys
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["provenance.qasm"]):
    from tests.support.qasm_oracle import check_text

TOKEN = re.compile(r"\s+|[\w.$]+|.")
SEEDS = "\n".join(path.read_text(encoding="utf-8") for path in sorted(Path(__file__).with_name("seeds").iterdir()))
WORDS = [*sorted(set(TOKEN.findall(SEEDS))), "0", "-1", "1e308", "1e-17", "2**61", "9" * 30, "true", "(", ")"]
LINES = SEEDS.splitlines()


def mutate(data: bytes, max_size: int, seed: int) -> bytes:
    """Mostly swaps whole tokens and lines, as few changes to single bytes get past the parser."""
    choice = random.Random(seed)
    kind = choice.random()
    if kind < 0.15 or not data:
        return atheris.Mutate(data, max_size)
    text = data.decode(errors="replace")
    parts, pool, glue = (text.split("\n"), LINES, "\n") if kind < 0.4 else (TOKEN.findall(text), WORDS, "")
    at = choice.randrange(len(parts))
    if not glue and choice.random() < 0.7:
        pool = [word for word in pool if word[0].isalnum() == parts[at][0].isalnum()]
    parts[at : at + choice.choice((0, 1, 1, 1))] = choice.sample(pool, choice.choice((0, 1, 1, 1)))
    return glue.join(parts).encode()[:max_size]


if __name__ == "__main__":
    atheris.Setup(sys.argv, lambda data: check_text(data.decode(errors="replace")), custom_mutator=mutate)
    atheris.Fuzz()
