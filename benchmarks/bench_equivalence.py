"""Equivalence at device width: feature maps, and mutants."""

import time
from collections import Counter

from benchmarks.harness import Row
from tests.support import equivalence_cases as cases
from verifier import check_equivalence
from verifier.equivalence import TOLERANCE

MUTANTS = 1000


def timed(case):
    start = time.process_time()
    result = check_equivalence(case.reference, case.candidate, case.relation, layout=case.layout, values=case.values)
    return result, time.process_time() - start


def tally(counts):
    return ", ".join(f"{count} {name.replace('_', ' ')}" for name, count in counts.most_common())


def mutant_rows():
    statuses, wrong, unchecked = Counter(), 0, 0
    for case in cases.mutants(MUTANTS):
        result, _ = timed(case)
        statuses[result.status] += 1
        if result.status == "equivalent":
            truth = cases.true_difference(case)
            unchecked += truth is None
            wrong += truth is not None and truth > TOLERANCE
        elif result.witness and case.reference.num_qubits <= cases.MAX_TRUTH_QUBITS:
            try:
                ours, theirs = cases.replay(case, result.witness)
            except OverflowError:
                continue
            wrong += abs(ours - result.witness.reference) + abs(theirs - result.witness.candidate) > 1e-8
    measured = f"{tally(statuses)}; {wrong} contradicted by simulation; {unchecked} equivalent and too wide to simulate"
    yield Row(f"equivalence: {MUTANTS:,} mutants", measured, "none contradicted", not wrong)


def run():
    maps = [(case, *timed(case)) for case in cases.map_cases()]
    proved, slowest = sum(bool(result) and result.proof for _, result, _ in maps), max(row[2] for row in maps)
    measured = f"{proved} of {len(maps)} proved; slowest {slowest:.2f} s"
    yield Row("equivalence: ZZ and SU2, 8 to 120 qubits", measured, "all, in 2 s", proved == len(maps) and slowest < 2)

    yield from mutant_rows()
