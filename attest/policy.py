"""From the file that an owner writes to a signed in-toto layout."""

from pathlib import Path

from msgspec.structs import replace

from attest.signing import KeySource, load_signer
from policies.file import AuditSection, DataSection, EvaluationSection, Names, PolicyFile, each
from policies.layout import to_layout
from policies.policy import Audit, Evaluation, Pipeline, Policy, Retired
from policies.principals import load_principal, load_root
from policies.regimes import regime_name
from policies.responses import response_name
from policies.results import Required, ResultSection
from policies.signers import Principal
from provenance.errors import InputError
from provenance.files import MAX_FILE_BYTES, StrPath, read_file, write_file
from provenance.format.records import encode
from provenance.labels.records import make_view
from provenance.pipeline.records import Tables
from provenance.settings import read_settings
from verifier.toolkit import open_commitment, read_given


def sign_policy(policy: Policy | StrPath, key: KeySource, out: StrPath, *, force: bool = False) -> None:
    """Sign a policy or its TOML file as its owner, and write the layout to `out`."""
    signer = load_signer(key)
    policy = policy if isinstance(policy, Policy) else read_policy(policy)
    if policy.audit:
        from verifier.toolkit import require_usable

        require_usable(policy, signer.principal)
    write_file(out, signer.envelope(encode(to_layout(policy))), force=force, limit=MAX_FILE_BYTES)


def read_policy(path: StrPath) -> Policy:
    """The policy with all that it names read in, so that the signature binds content and not paths."""
    file = read_settings(path, PolicyFile)
    folder = Path(path).parent
    circuits = [_circuit(folder / name) for name in each(file.circuits)]
    pipeline = None
    if file.pipeline:
        pipeline, feature_map = _pipeline(folder / file.pipeline, file.pin_batch)
        circuits.append(feature_map)
    custodian = _principals(file.roles.custodian, folder)
    return Policy(
        expires=file.expires,
        operator=_principals(file.roles.operator, folder),
        custodian=custodian,
        witness=_principals(file.roles.witness, folder),
        stages={name: _principals(names, folder) for name, names in file.stages.items()},
        self_attested=file.self_attested,
        circuits=circuits,
        uncalibrated=each(file.uncalibrated),
        accept_unchecked=file.accept_unchecked,
        refetch=file.refetch,
        results=_results(file.results, folder, circuits) if file.results else {},
        bounds=file.bounds,
        pipeline=pipeline,
        data=_data(file.data, folder) if file.data else None,
        evaluation=_evaluation(file.evaluation, custodian, folder) if file.evaluation else None,
        audit=_audit(file.audit, folder) if file.audit else None,
        tolerances=file.tolerances,
        time=replace(file.time, root=load_root(folder / file.time.root) if file.time.root else None),
        retired=[Retired(load_principal(name, folder), day) for name, day in file.keys.retired.items()],
        revoked=_principals(file.keys.revoked, folder),
    )


def _principals(names: Names, folder: Path) -> list[Principal]:
    return [load_principal(name, folder) for name in each(names)]


def _results(sections: dict[str, ResultSection], folder: Path, circuits: list[str]) -> dict[str, Required]:
    from attest.results.approval import required_results

    return required_results(sections, folder, circuits)


def _circuit(path: Path) -> str:
    from provenance.qasm import canonical_qasm, read_circuit

    return canonical_qasm(read_circuit(path))


def _pipeline(path: Path, pin_batch: bool) -> tuple[Pipeline, str]:
    from attest.pipeline.settings import Project
    from provenance.qasm import canonical_qasm

    project = Project.load(path)
    encoded = project.encode()
    approved = Pipeline(project.declaration(), encoded.fitted, encoded.batch if pin_batch else None)
    return approved, canonical_qasm(project.feature_map())


def _data(section: DataSection, folder: Path) -> Tables:
    """The features are the training table's other columns, in its order."""
    from provenance.pipeline.rows import ids_of
    from provenance.pipeline.transforms import tables_of
    from provenance.tables import read_table

    train = read_table(folder / section.train, expect=[section.id, section.label])
    batch = read_table(folder / section.evaluation, expect=[section.id])
    unused = {train.find(name) for name in (section.id, section.label, *each(section.drop))}
    columns = [name for name in train.names if name not in unused]
    rows = batch.numbers([batch.find(name) for name in columns])
    return tables_of(train.numbers(columns), train.labels(section.label), ids_of(batch, section.id), rows)


def _audit(section: AuditSection, folder: Path) -> Audit:
    bundle = read_file(folder / section.calibration).decode(errors="replace") if section.calibration else None
    return Audit(regime_name(section.regime), response_name(section.response), bundle)


def _evaluation(section: EvaluationSection, custodian: list[Principal], folder: Path) -> Evaluation:
    pinned = None
    if section.commitment:
        path = folder / section.commitment
        pinned = open_commitment(read_given(path), custodian, path).digest
    view = make_view(section.metric, section.negative, positive=section.positive)
    if not (view.scoring.of_classes or section.blind):
        raise InputError(f"Only the custodian computes {view.metric}. Set blind = true under [evaluation].")
    return Evaluation(
        section.required,
        view.metric,
        section.materiality,
        pinned,
        section.latest,
        view.negative,
        section.subset,
        section.blind,
        view.chosen,
    )
