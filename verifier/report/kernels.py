"""Ksem, as the verifier recomputes it, against the Kobs that the operator signed."""

import numpy as np

from provenance.errors import InputError
from provenance.format.arrays import Floats
from provenance.kernels.records import Execution
from verifier.core.case import Case
from verifier.core.verdict import Verdict
from verifier.decoded.kernels import Block, Executed, Ksem, read_execution
from verifier.report.circuits import active_qubits
from verifier.report.heatmap import picture, signed_picture
from verifier.report.summary import accused_first

MAX_EXECUTIONS = 2
MAX_BLOCKS = 3
MAX_AMPLITUDES = 2**24
"""For a Ksem that the verdict did not need, such as that of a noisy device."""


def view(case: Case, verdict: Verdict) -> dict[str, object] | None:
    stages = accused_first(case.run.of_kind(Execution), verdict, lambda stage: stage.name)
    shown = [_execution(case, read_execution(case.run, stage)) for stage in stages[:MAX_EXECUTIONS]]
    return {"executions": shown, "more": len(stages) - len(shown)} if shown else None


def _execution(case: Case, executed: Executed) -> dict[str, object]:
    tolerance = max(case.tolerances.kernel, 1e-12)
    blocks = []
    for index, block in enumerate(executed.blocks[:MAX_BLOCKS]):
        shown: dict[str, object] = {"shape": block.shape, "square": block.y is None}
        high = None
        try:
            ksem = _ksem(case, executed, index, block)
            exact = picture(ksem, high=None)
            shown |= {"ksem": exact, **_against(block.kobs, ksem, tolerance)}
            high = exact.high
        except InputError as error:
            shown["missing"] = str(error)
        blocks.append(shown | {"kobs": picture(block.kobs, high=high)})
    more = len(executed.blocks) - len(blocks)
    return {"name": executed.name, "record": executed.record, "blocks": blocks, "more": more, "tolerance": tolerance}


def _ksem(case: Case, executed: Executed, index: int, block: Block) -> Floats:
    for kept in case.workings:
        if isinstance(kept, Ksem) and kept.executed.name == executed.name:
            return kept.blocks[index]
    from provenance.kernels.fidelity import fidelity_kernel

    feature_map = case.run.circuit(executed.circuit.written)
    width = len(active_qubits(feature_map))
    if sum(block.shape) << width > MAX_AMPLITUDES:
        raise InputError(f"The verdict did not need it, and {width} qubits are too many to simulate for a picture.")
    return fidelity_kernel(feature_map, block.x, block.y)


def _against(kobs: Floats, ksem: Floats, tolerance: float) -> dict[str, object]:
    gap = kobs - ksem
    at = np.unravel_index(max(gap.argmax(), gap.argmin(), key=lambda place: abs(gap.flat[place])), gap.shape)
    largest = abs(float(gap[at]))
    return {
        # Scaled to its own size, mere rounding would look like a finding.
        "difference": signed_picture(gap, largest) if largest > tolerance else None,
        "largest": largest,
        "at": tuple(map(int, at)),
        "typical": float(np.linalg.norm(gap) / gap.size**0.5),
    }
