"""Equivalence at device width: honest compilations, mutants, and MQT QCEC on the same pairs."""

import multiprocessing
import os
import time
import warnings
from collections import Counter

from benchmarks.harness import Row, speedup
from tests.support import equivalence_cases as cases
from verifier import check_equivalence
from verifier.equivalence import TOLERANCE

MUTANTS = 1000
PEER_SECONDS = 1.5
"""A case that QCEC has not finished by then is charged this much and no more."""


def timed(case):
    start = time.process_time()
    result = check_equivalence(case.reference, case.candidate, case.relation, layout=case.layout, values=case.values)
    return result, time.process_time() - start


def _qcec(case, pipe):
    from mqt import qcec

    warnings.simplefilter("ignore")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    measured = case.relation == "outcomes"
    options = {"check_partial_equivalence": measured, "transform_dynamic_circuit": measured}
    wall, work = time.perf_counter(), time.process_time()
    try:
        answer = qcec.verify(case.reference, case.candidate, timeout=PEER_SECONDS, **options).equivalence.name
    except Exception:
        answer = "error"
    pipe.send((answer, min(time.perf_counter() - wall, time.process_time() - work)))


def peer(case):
    """In a process of its own, since it may abort or overrun its time-out."""
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()
    child = context.Process(target=_qcec, args=(case, theirs))
    start = time.perf_counter()
    child.start()
    theirs.close()
    try:
        answer, seconds = ours.recv() if ours.poll(PEER_SECONDS + 0.1) else ("no_information", PEER_SECONDS)
    except EOFError:
        answer, seconds = "error", time.perf_counter() - start
    child.kill()
    child.join()
    return answer, min(seconds, PEER_SECONDS)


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
    import mqt.qcec  # noqa: F401  (before the forks, so that it is not timed)

    maps = [(case, *timed(case)) for case in cases.map_cases()]
    proved, slowest = sum(bool(result) and result.proof for _, result, _ in maps), max(row[2] for row in maps)
    measured = f"{proved} of {len(maps)} proved; slowest {slowest:.2f} s"
    yield Row("equivalence: ZZ and SU2, 8 to 120 qubits", measured, "all, in 2 s", proved == len(maps) and slowest < 2)

    algorithms = [(case, *timed(case)) for case in cases.mqt_cases()]
    statuses = Counter(result.status for _, result, _ in algorithms)
    met = not statuses["different"] and statuses["equivalent"] >= 0.95 * len(algorithms)
    yield Row(f"equivalence: {len(algorithms)} MQT Bench compilations", tally(statuses), "95%, none different", met)

    corpus = maps[::5] + algorithms
    answers = [peer(case) for case, _, _ in corpus]
    job = f"equivalence: {len(corpus)} honest pairs"
    seconds = sum(row[2] for row in corpus), sum(seconds for _, seconds in answers)
    yield speedup(f"{job}, total time", seconds[0], f"MQT QCEC (cut off at {PEER_SECONDS} s a pair)", seconds[1], 2)
    ours, theirs = sum(bool(result) for _, result, _ in corpus), Counter(answer for answer, _ in answers)
    decided = sum(count for answer, count in theirs.items() if answer.startswith("equivalent"))
    yield Row(f"{job}, shown equivalent", f"{ours}; MQT QCEC {tally(theirs)}", "more", ours > decided)

    yield from mutant_rows()
