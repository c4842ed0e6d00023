"""The kinds of stage. A built-in stage is named for its kind, and any other name is a user's own step.

Each kind added after 0.1.0 starts with `_`, as no step's name can. So a new kind never takes a name that a stored
run, a policy's `[stages]` or a user's program has in use.

What each kind of 0.1.0 records:

- `start`: The versions of Python and of the packages used.
- `input`: Digests of the data, the preprocessing and its fitted values, ids and encoded features.
- `circuit`, `execution`: A feature map, and its kernels.
- `transpile`, `intent`, `receipt`, `job`: A compilation, and a job from before it is sent to its results.
- `model`, `predictions`: Weights and intercepts, with the digest of the kernel consumed; each item's class and
  score.
- `evaluation`, `reference`: The operator's M, R and root of labels; the custodian's R0, tests of M and the root,
  and commitment.
- `step`: A stage of your own, under its own name.
- `premise`, `anchor`: An anchored file that precedes the run; an outside time.
- `interrupted`: The type of an error that stopped the program.
- `seal`: Every earlier stage, in order, with the digest of its link.
"""

import pkgutil
from dataclasses import dataclass
from functools import cached_property

from provenance.format.grants import Role
from provenance.format.records import StageRecord
from provenance.format.stages import STAGE_NAME, base_name


@dataclass(frozen=True)
class Kind:
    record: str
    """Its record's class, within `provenance`. It is imported only for a run that has such a stage."""
    check: str
    """The module of `verifier.contracts` that examines it."""
    view: str = "records"
    """The section of a report that shows it. By default its record is listed."""
    aspect: str = "stages"
    """The aspect of a diff that compares it. By default its files must be equal."""
    repeats: bool = True
    """Whether a run may have many, as `job-000001` and `job-000002`. A layout cannot list those; the seal does."""
    uses: tuple[str, ...] = ()
    """The stages that it must use, where the policy requires them."""
    late: bool = False
    """Whether it may follow the seal. It then hangs from the seal itself, and its signer counts as no operator."""
    role: Role = "operator"
    work: bool = True
    """False for what stands around a run's work, and is none of it."""
    incidental: bool = False
    """Whether honest repeats may differ in having it."""
    listed_as: str | None = None
    """The older kind whose job it does. What a policy's `[stages]` says of that kind binds this one too."""

    @cached_property
    def record_type(self) -> type[StageRecord]:
        found: type[StageRecord] = pkgutil.resolve_name(f"provenance.{self.record}")
        return found


KINDS = {
    "start": Kind("format.stages:Start", "roles", "chain", "software", repeats=False, work=False),
    "step": Kind("format.stages:Step", "roles", "steps", "steps"),
    "interrupted": Kind("format.stages:Interrupted", "roles", "chain", work=False, incidental=True),
    "seal": Kind("format.stages:Seal", "roles", "chain", repeats=False, work=False),
    "transpile": Kind("jobs.records:Transpile", "jobs", "circuits", "circuit", incidental=True),
    "intent": Kind("jobs.records:Intent", "jobs", "chain", incidental=True),
    "receipt": Kind("jobs.records:Receipt", "jobs", "chain", incidental=True),
    "job": Kind("jobs.records:Job", "jobs", "jobs", "counts", incidental=True),
    "_jobs": Kind("format.batches:Batch", "jobs", "jobs", "counts", incidental=True, listed_as="job"),
    "_witness": Kind(
        "jobs.witnessed:Witnessed", "provider", "chain", late=True, role="witness", work=False, incidental=True
    ),
    "_result": Kind("results.records:Conclusion", "results"),
    "input": Kind("pipeline.records:Input", "inputs", "chain", "data", repeats=False),
    "circuit": Kind("kernels.records:KernelCircuit", "kernel", "circuits", "circuit"),
    "execution": Kind("kernels.records:Execution", "kernel", "kernels", "kernel"),
    "model": Kind("pipeline.records:Model", "model", "chain", "model", repeats=False, uses=("input", "execution")),
    "anchor": Kind("format.anchors:Anchor", "timestamps", "chain", late=True, work=False, incidental=True),
    "premise": Kind("format.anchors:Premise", "timestamps", "chain", work=False, incidental=True),
    "_script": Kind("format.program:Script", "program", repeats=False, work=False, incidental=True),
    "_bypassed": Kind("format.program:Bypassed", "program", work=False, incidental=True),
    "_program": Kind("format.program:Program", "program"),
    "predictions": Kind(
        "labels.predictions:Predictions",
        "evaluation",
        "chain",
        "predictions",
        repeats=False,
        uses=("model", "execution"),
    ),
    "evaluation": Kind(
        "labels.records:Evaluated", "evaluation", "result", "metric", repeats=False, uses=("predictions",)
    ),
    "reference": Kind(
        "labels.records:Reference",
        "evaluation",
        "result",
        "labels",
        repeats=False,
        uses=("predictions",),
        late=True,
        role="custodian",
        work=False,
        incidental=True,
    ),
}

NEWER = Kind("format.records:StageRecord", "roles", "chain", late=True)
"""What is assumed of a later release's kind. It holds the run, so nothing rests on these guesses."""


def kind_named(stage: str) -> Kind:
    return KINDS.get(base_name(stage), NEWER if stage.startswith("_") else KINDS["step"])


def fits_kind(stage: str, kind: str) -> bool:
    if not STAGE_NAME.fullmatch(stage):
        return False
    if kind == "step":  # one that poses as a repeating kind is left to the check of kinds
        return not stage.startswith("_") and kind_named(stage).repeats and base_name(stage) != "shared"
    return stage == kind or (base_name(stage) == kind and kind_named(kind).repeats)


def role_of(stage: str) -> Role:
    return kind_named(stage).role


def listed_name(stage: str) -> str:
    """The name by which a policy's `[stages]` speaks of a stage."""
    return kind_named(stage).listed_as or base_name(stage)
