"""A folder for each party of a project. Only what is listed here goes in: no key, and no label but the custodian's."""

import os
from collections.abc import Iterator
from pathlib import Path

from attest.pipeline.settings import Project
from provenance.errors import InputError
from provenance.files import StrPath, read_file, write_file
from provenance.format.anchors import proof_path
from provenance.settings import read_settings

COMMITMENT = "labels.commitment.json"
LABELS = "private/labels.csv"
TRUST = {"policy.layout": "policy.layout", "owner.pub": "keys/owner.pub"}
SECRET_SUFFIXES = (".key", ".opening", ".secret", ".answered")
CONTAINERS = (b"PK\3\4", b"SQLite format 3")
"""How workbooks, .npz files and databases start. They may hold more tables than the one that is read."""


def share(folder: StrPath = ".", out: StrPath | None = None, *, force: bool = False) -> dict[Path, list[str]]:
    """Fill the folders custodian, operator and auditor in `out`, by default `parties` in the project's `folder`.

    A commitment in the custodian's folder is first brought into a project that has none. Call this again as the
    project gains files. A copy that differs is replaced only with `force`. Returns each folder with its files.
    """
    folder = Path(folder)
    out = Path(out) if out else folder / "parties"
    if not (folder / "policy.toml").is_file():
        raise InputError(f"{folder} is not a project: it has no policy.toml. `qattest init` sets one up.")
    if (sent := out / "custodian" / COMMITMENT).is_file() and not (folder / COMMITMENT).exists():
        write_file(folder / COMMITMENT, read_file(sent))  # signing the policy checks whose it is
    wanted = {
        "custodian": TRUST | {LABELS: LABELS},
        "operator": TRUST | {name: name for name in _operators(folder)},
        "auditor": TRUST,
    }
    held = {
        out / party: {n: folder / s for n, s in names.items() if (folder / s).is_file()}
        for party, names in wanted.items()
    }
    copies = {place / name: read_file(source) for place, files in held.items() for name, source in files.items()}
    copies = {path: data for path, data in copies.items() if not path.exists() or read_file(path) != data}
    if LABELS not in wanted["operator"] and (left := out / "operator" / LABELS).exists():
        raise InputError(f"{left} is left from an earlier setting, and the operator may now see no label. Remove it.")
    if not force and (changed := [path for path in copies if path.exists()]):
        raise InputError(f"{changed[0]} differs from the project's. To replace it, pass --force.")
    stores = {out / "custodian" / LABELS, *(out / "operator" / name for name in _labels(folder))}
    for path, data in copies.items():
        write_file(path, data, private=path in stores, force=True)
    return {place: sorted(files) for place, files in held.items() if files}


def _operators(folder: Path) -> Iterator[str]:
    """The settings, and the files that they name."""
    if not (folder / "run.toml").is_file():
        return
    project = Project.load(folder / "run.toml")
    data, evaluation = project.settings.data, project.settings.evaluation
    names = ["run.toml", data.train, data.evaluation, project.settings.kernel.feature_map]
    if evaluation and evaluation.commitment:
        names += [evaluation.commitment, os.fspath(proof_path(evaluation.commitment))]
    labels = _labels(folder)
    for name in [*names, *labels]:
        if os.path.isabs(name) or ".." in Path(name).parts or (folder / name).is_dir():
            raise InputError(f"run.toml names {name}, which is no file in the project. Put it there to share it.")
    for name in names:
        real = (folder / name).resolve()
        if real.suffix in SECRET_SUFFIXES or real.is_relative_to((folder / "private").resolve()):
            raise InputError(f"run.toml names {name}, which is private. Put what the operator may see in data/.")
    if not labels:
        _refuse_labels(project)
    yield from [*names, *labels]


def _labels(folder: Path) -> list[str]:
    """The label store, if the operator is to evaluate."""
    evaluation = Project.load(folder / "run.toml").settings.evaluation if (folder / "run.toml").is_file() else None
    if not (evaluation and evaluation.labels):
        return []
    required = read_settings(folder / "policy.toml", dict[str, object]).get("evaluation")
    if isinstance(required, dict) and required.get("blind"):
        raise InputError(
            "policy.toml asks for a blind run, but run.toml would hand the operator the labels. "
            "Remove `labels` under [evaluation] in run.toml."
        )
    if (folder / evaluation.labels).resolve().suffix in SECRET_SUFFIXES:
        raise InputError(f"run.toml names {evaluation.labels}, which holds a secret. Name the label store itself.")
    return [evaluation.labels]


def _refuse_labels(project: Project) -> None:
    """A file is copied whole, with the rows and tables that the settings leave unread."""
    from provenance.tables import read_table

    data = project.settings.data
    if read_table(project.table(data.evaluation), expect=[data.id]).has(data.label):
        raise InputError(f"{data.evaluation} has the column {data.label!r}. Remove it: the operator may see no label.")
    for name in (data.train, data.evaluation):
        if os.path.isfile(path := project.path(name)):
            with open(path, "rb") as stream:
                if stream.read(16).startswith(CONTAINERS):
                    raise InputError(f"{name} may hold labels in other tables. Save its own as CSV or Parquet.")
    if data.where:
        raise InputError(f"{data.train} may hold labels in rows that data.where leaves out. Save the rows to keep.")
