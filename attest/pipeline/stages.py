"""Running the pipeline. Each stage is signed as it finishes, and a resumed run repeats none."""

import os
from typing import TYPE_CHECKING, Any

import numpy as np

from attest.kernels import attest_kernel
from attest.labels import record_evaluation
from attest.pipeline.settings import Project
from attest.pipeline.training import train
from attest.run import Run
from attest.signing import KeySource
from policies.policy import Policy
from provenance.errors import InputError
from provenance.files import StrPath, read_file
from provenance.format.anchors import proof_path
from provenance.metrics import metric_named
from provenance.pipeline import svm
from provenance.pipeline.records import Input, Model
from verifier.toolkit import departures

if TYPE_CHECKING:
    from qiskit import QuantumCircuit


def run_pipeline(
    settings: StrPath | Project, out: StrPath, key: KeySource, *, resume: bool = False, **options: Any
) -> Run:
    """Run the pipeline of a run.toml into the folder `out`, and seal it. `options` are those of `Run`."""
    project = settings if isinstance(settings, Project) else Project.load(settings)
    # Whatever is wrong with the settings shows before there is a folder, or a job to pay for.
    feature_map, encoded = project.feature_map(), None if resume else project.encode()
    _check_settings(project, resume)
    commitment = project.settings.evaluation.commitment if project.settings.evaluation else None
    if commitment and not (resume or options.get("after")) and os.path.exists(proof_path(project.path(commitment))):
        options["after"] = project.path(commitment)  # anchored labels come first, at no cost and with nothing sent
    with Run.resume(out, key, **options) if resume else Run(out, key, **options) as run:
        if not run.sealed:
            _stages(run, project, feature_map, encoded)
    return run


def _check_settings(project: Project, resume: bool) -> None:
    kernel, evaluation = project.declaration(), project.settings.evaluation
    if kernel.shots is None and kernel.backend != "aer":
        raise InputError(f"An exact kernel is simulated. To run on {kernel.backend}, set kernel.shots too.")
    if evaluation:
        metric_named(evaluation.metric)
        if evaluation.commitment and not resume:
            read_file(project.path(evaluation.commitment))


def _stages(run: Run, project: Project, feature_map: "QuantumCircuit", encoded: Input | None) -> None:
    declared, kernel = project.declaration(), project.settings.kernel
    if "input" in run.stages:
        encoded = run.evidence().stage("input").record(Input)
        if encoded.preprocessing != declared.preprocessing:
            raise InputError(f"The run in {run.path} began with other preprocessing. Restore it, or start a new run.")
    encoded = encoded or project.encode()
    if run.policy:
        _check_policy(run.policy, project, encoded)
    if "input" not in run.stages:
        run.add(encoded, name="input")

    rows, items = np.array(encoded.fitted.train.features), np.array(encoded.batch.features)
    square, cross = attest_kernel(
        run,
        feature_map,
        [(rows, None), (items, rows)],
        name="execution",
        uses=["input"],
        shots=declared.shots,
        backend=kernel.backend,
        optimization_level=kernel.optimization_level,
        repair=declared.repair,
        seed=kernel.seed,
    )

    if "model" in run.stages:
        model = run.evidence().stage("model").record(Model)
    else:
        model = train(square, encoded.fitted.labels, declared.c)
        run.add(model, name="model", uses=["input", "execution"])
    if "predictions" not in run.stages:
        run.add(svm.predict(model, cross, encoded.batch.ids), name="predictions", uses=["model", "execution"])

    if (evaluation := project.settings.evaluation) and evaluation.labels and "evaluation" not in run.stages:
        record_evaluation(
            run,
            project.table(evaluation.labels, filtered=False),
            evaluation.commitment and project.path(evaluation.commitment),
            id=declared.preprocessing.id,
            label=declared.preprocessing.label,
            metric=evaluation.metric,
            negative=declared.preprocessing.negative,
        )


def _check_policy(policy: Policy, project: Project, encoded: Input) -> None:
    if approved := policy.pipeline:
        settings = approved.declaration.departures(project.declaration())
        inputs = departures(encoded, approved.input(encoded.batch), policy.tolerances.encoding)
        if difference := next(settings, None) or next(inputs, None):
            raise InputError(f"The policy would block this run: {difference}.")
