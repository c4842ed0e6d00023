"""The files in a built-in stage's own folder. One that no check reads would pass for checked, so there is none."""

from collections.abc import Collection

from provenance.errors import EvidenceError
from provenance.format.anchors import LISTING, SIGNED, Anchor, Premise
from provenance.format.grants import bundle_path
from provenance.format.program import PROGRAM_RESULT, Program
from provenance.format.records import StageRecord, require_distinct_keys
from provenance.format.stages import Step, file_path
from provenance.jobs.records import RESPONSE, RESULTS, VALUES, WIRE, Intent, Job
from provenance.jobs.witnessed import Witnessed, record_file, result_file
from provenance.kernels.records import Execution, KernelCircuit
from provenance.labels.records import COMMITMENT_FILE, Reference
from verifier.core.evidence import Stage


def check_files(stage: Stage, record: StageRecord) -> None:
    if isinstance(record, Step):  # which lists its own
        return
    folder, expected = file_path(stage.name, ""), _expected(record)
    for name in (path.removeprefix(folder) for path in stage.products if path.startswith(folder)):
        if name not in expected:
            raise EvidenceError(f"{folder}{name} is no file of a stage like {stage.name}.")
        if name in (WIRE, RESPONSE):
            require_distinct_keys(stage.read(name), folder + name)


def _expected(record: StageRecord) -> Collection[str]:
    match record:
        case Job():
            return (VALUES, RESULTS, RESPONSE) if record.request.backend.remote else (VALUES, RESULTS)
        case Witnessed():
            return {name(job) for job in record.jobs for name in (record_file, result_file)}
        case Intent():
            return VALUES, WIRE
        case KernelCircuit() if record.ksem:
            return ("ksem.npy",)
        case Execution():
            arrays = {"square": ("x", "khat", "kobs"), "cross": ("x", "y", "khat", "kobs")}
            names = {f"{name}{index}.npy" for index, form in enumerate(record.blocks) for name in arrays[form]}
            if stray := record.shared.keys() - names:
                raise EvidenceError(f"An execution names the shared file {min(stray)[:80]!r}, which no block has.")
            return names - record.shared.keys()
        case Program() if record.done:
            return (PROGRAM_RESULT,)
        case Anchor():
            return LISTING, bundle_path(LISTING)
        case Premise():
            return (SIGNED,)
        case Reference():
            return (COMMITMENT_FILE,)
    return ()
