"""A folder for each party of a project. Only what is listed here goes in: no key, and no label but the custodian's."""

import os
from collections.abc import Iterator
from pathlib import Path

from attest.pipeline.settings import Project
from provenance.errors import InputError
from provenance.files import StrPath, read_file, write_file
from provenance.format.anchors import proof_path

COMMITMENT = "labels.commitment.json"
LABELS = "private/labels.csv"
TRUST = {"policy.layout": "policy.layout", "owner.pub": "keys/owner.pub"}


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
    if not force and (changed := [path for path in copies if path.exists()]):
        raise InputError(f"{changed[0]} differs from the project's. To replace it, pass --force.")
    for path, data in copies.items():
        write_file(path, data, private=path.parent.name == "private", force=True)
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
    if evaluation and evaluation.labels:
        names.append(evaluation.labels)
    else:
        _refuse_labels(project)
    for name in names:
        if os.path.isabs(name) or ".." in Path(name).parts or (folder / name).is_dir():
            raise InputError(f"run.toml names {name}, which is no file in the project. Put it there to share it.")
        yield name


def _refuse_labels(project: Project) -> None:
    from provenance.tables import read_table

    data = project.settings.data
    if read_table(project.table(data.evaluation), expect=[data.id]).has(data.label):
        raise InputError(f"{data.evaluation} has the column {data.label!r}. Remove it: the operator may see no label.")
