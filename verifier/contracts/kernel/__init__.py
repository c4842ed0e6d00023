"""The circuit and execution contracts of a quantum kernel. Ksem, K-hat and Kobs are three things (Proposition 7):

1. The map as written is an approved one, by its hash or by its kernel, and was compiled faithfully.
2. K-hat follows from the jobs' counts, and fits Ksem: within tolerance if exact, statistically with shots.
3. Kobs is the declared post-processing of K-hat.
"""

from collections.abc import Iterator
from functools import partial

from provenance.kernels.records import Execution, KernelCircuit
from verifier.contracts.model import COUNTS_SHARE
from verifier.core.case import Case, Check, guarded
from verifier.core.verdict import Contract, Outcome


def kernels(case: Case) -> Iterator[Outcome]:
    stages, maps = case.run.of_kind(Execution), case.run.of_kind(KernelCircuit)
    if not (stages or maps):
        return
    from verifier.contracts.kernel import circuit, counts, fit, matrices
    from verifier.decoded.kernels import Ksem, read_execution

    executions = [read_execution(case.run, stage) for stage in stages]
    # The policy's level is for the whole run, so its estimates share it with the test of them all together.
    estimates = sum(bool(executed.record.jobs) for executed in executions)
    level = case.tolerances.level / (estimates + 1 if estimates > 1 else 1)
    level *= COUNTS_SHARE if "model" in case.run.stages else 1
    fits: list[Outcome] = []
    for stage in maps:
        used = [executed for executed in executions if executed.record.circuit == stage.name]
        feature_map = circuit.FeatureMap(case, stage, used)
        for of_map in (circuit.approval, circuit.compilation, circuit.ksem_hash):
            yield from guarded("circuit", of_map.__name__, partial(of_map, feature_map))
        for executed in used:
            for check in (matrices.algebra, matrices.anchor, counts.submitted, counts.counts):
                yield from guarded("execution", check.__name__, partial(check, case, executed))
            fits += guarded("execution", "fit", partial(fit.fit, case, executed, feature_map, level))
    yield from fits
    yield from guarded("execution", "fit", partial(fit.together, [o for o in fits if isinstance(o, Ksem)], level))
    yield from counts.unused_jobs(case, executions)


CHECKS: tuple[tuple[Contract, Check], ...] = (("execution", kernels),)
