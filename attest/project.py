"""Setting up a project folder: keys, a policy file and, given a table, a pipeline on it."""

import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2

from attest.signing import new_key
from policies.principals import load_principal
from policies.signers import Key, party
from provenance.clock import today
from provenance.files import StrPath, refuse_existing, write_files
from provenance.settings import toml_text

if TYPE_CHECKING:
    from attest.pipeline.split import Split
    from attest.results.trial import Trial

DIMENSIONS = 4
IGNORED = b"# Secrets, and the labels that a run must not hold\n*.key\n*.opening\nprivate/\n"


def create_project(
    folder: StrPath,
    split: "Split | None" = None,
    *,
    operator: str | None = None,
    custodian: str | None = None,
    shots: int | None = None,
    dimensions: int = DIMENSIONS,
    demo: bool = False,
    blind: bool = False,
    trial: "Trial | None" = None,
) -> bool:
    """The owner's key is made here, and holds each role for which no other public key is given.

    Returns whether the project is self-attested.
    """
    folder = Path(folder)
    files = dict(split.files) if split else dict(trial.files) if trial else {}
    given = {role: source for role, source in (("operator", operator), ("custodian", custodian)) if source}
    principals = {role: load_principal(source) for role, source in given.items()}
    roles = dict.fromkeys(("operator", "custodian"), "keys/owner.pub") | given
    for role, source in given.items():
        if isinstance(key := principals[role], Key):
            roles[role] = f"keys/{role}.pub"
            if Path(source).resolve() != (folder / roles[role]).resolve():
                files[roles[role]] = key.pem()  # the file may hold the private half too
    alone = operator is None or len(set(map(party, principals.values()))) < len(principals)
    expires = today() + datetime.timedelta(days=365)
    settings = {"expires": expires, "self_attested": alone, "blind": blind, "pipeline": bool(split)}
    files["policy.toml"] = _render("policy.toml", **settings, **roles, trial=trial)
    if split:
        columns = {"id": split.id, "label": split.label, "negative": split.negative, "drop": split.identifiers}
        dimensions = min(dimensions, len(split.features))
        files["run.toml"] = _render("run.toml", **columns, dimensions=dimensions, shots=shots, demo=demo, blind=blind)

    refuse_existing(*(folder / name for name in files))
    _ignore_secrets(folder / ".gitignore")
    new_key(folder / "keys" / "owner")
    secrets = [folder / name for name in files if name.startswith("private/")]
    write_files({folder / name: data for name, data in files.items()}, private=secrets)
    return alone


def _ignore_secrets(path: Path) -> None:
    """Added to what is there, since a project often starts inside a repository."""
    path.parent.mkdir(parents=True, exist_ok=True)
    before = path.read_bytes() if path.exists() else b""
    if IGNORED not in before:
        with open(path, "ab") as stream:
            stream.write(b"\n" * bool(before) + IGNORED)


def _render(template: str, **values: Any) -> bytes:
    loader = jinja2.PackageLoader("attest")
    environment = jinja2.Environment(loader=loader, keep_trailing_newline=True, undefined=jinja2.StrictUndefined)
    environment.filters["toml"] = toml_text
    return environment.get_template(template).render(values).encode()
