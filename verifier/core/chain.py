"""From a run's bytes to authenticated evidence, with no I/O. These are all the rules:

1. Each link is signed by someone whom the caller trusts for that stage, and is named for it. An
   identity signs through a key to which it gave a grant: see `verifier.core.grants`.
2. Each link has a Statement that says the same, signed by the same signer.
3. The links are one chain: one run id, numbered from `start`, each with the digest of the one before.
4. A stage makes only its own files, each as signed, and uses only what earlier stages made.
5. The seal lists every stage before it, and only the kinds that `provenance.format.kinds` calls late may follow it.
6. A sealed run has no other file, but for one of fixed content that tells git to leave it as it is. What a
   kill left of a reference or an anchor is not read, and is listed as unsigned.
7. A batch holds jobs alone, each with a name that no other stage has and with only its own files, which together
   are all of the batch's bytes.
8. The last link of an unsealed run may have a journal, if it is that of a job or a batch. Each entry is a job as
   in rule 7, signed by the key of that link for its place after it.

A run that stops before its seal is authentic as far as it goes, and says that it is not sealed. A stage of
a later release's kind has rules that are not known here, so the run holds.
"""

from collections.abc import Callable, Mapping, Sequence
from itertools import islice

from policies.signers import Key, Principal
from provenance.errors import EvidenceError, LimitError
from provenance.format import stages as run_format
from provenance.format.batches import BATCH, MAX_JOBS, journal_path
from provenance.format.envelope import Digests
from provenance.format.kinds import NEWER, fits_kind, kind_named, role_of
from provenance.format.records import sha256
from provenance.format.stages import GIT_ATTRIBUTES, LINK_PREDICATE, Link, LinkPredicate, Seal
from verifier.core.batches import jobs_in_batch, jobs_in_journal
from verifier.core.evidence import Evidence, Stage
from verifier.core.grants import Grant, Grants
from verifier.core.signatures import open_envelope, open_statement
from verifier.core.vault import Vault, blocks_of

Signers = Callable[[str], Sequence[Principal]]
"""Who may sign the stage of a given name."""


def authenticate(
    files: Mapping[str, bytes], signers: Signers, revoked: Sequence[Principal] = (), own: Sequence[Key] = ()
) -> Evidence:
    """Apply the rules above to `files`, which maps each path in a run to its bytes.

    Where nobody is trusted for the reference, its files are left unread and listed as unsigned. `own` are the
    run keys of a process that reads its own run: the log may not have their grants yet.
    """
    stages: list[Stage] = []
    unread = {"reference"}
    covered = {path for path in files.keys() & {GIT_ATTRIBUTES} if run_format.is_git_attributes(path, files[path])}
    grants, vault, newer = Grants(files, own), Vault(files), None
    for path in files:
        name = path.removeprefix("links/").partition(".")[0]
        if not (path.startswith("links/") and path.endswith(".link")):
            continue
        if role_of(name) != "operator" and not signers(name):
            unread.add(name)
        else:
            trusted = [*signers(name), *revoked]
            try:
                grant = grants.find(role_of(name), path.split(".")[-2], trusted)
                stages.append(stage := _open_stage(files, vault, path, name, trusted, grant))
            except EvidenceError:
                if kind_named(name) is not NEWER:
                    raise
                newer = name  # who may sign it is not known here
                continue
            if stage.signer in revoked:
                raise EvidenceError(f"Stage {name} is signed by {stage.signer}, which the policy revokes.")
            covered.update(stage.wrappers, stage.products, grant.paths if grant else ())
    if newer:
        raise LimitError(
            f"Stage {newer} is of a kind that is newer than this qattest, and its signature could not be checked. "
            "Upgrade qattest. If this is the latest, the run was changed."
        )
    stages.sort(key=lambda stage: stage.index)
    _check_order(stages)
    _check_flow(stages)
    links, journaled = {stage.name: stage for stage in stages}, []
    last = stages[-1] if stages and "seal" not in links else None
    if last and last.kind in ("job", BATCH) and (journal := journal_path(last.digest)) in files:
        journaled = jobs_in_journal(last, files[journal], vault)
        covered.add(journal)
    unsigned = tuple(sorted(files.keys() - covered))
    evidence = Evidence(_unpacked([*stages, *journaled], vault), links, unsigned, journaled, vault.faults)
    _check_seal(evidence, unread)
    return evidence


def _open_stage(
    files: Mapping[str, bytes], vault: Vault, path: str, name: str, trusted: Sequence[Principal], grant: Grant | None
) -> Stage:
    signed = open_envelope(envelope := files[path], [grant.key] if grant else trusted, Link, path, exact=True)
    link, key = signed.content, signed.signer
    assert isinstance(key, Key)  # an exact envelope has no certificate
    if grant:
        grant.check_run(link.environment.run)
    if path != run_format.link_path(link.name, key.keyid):
        raise EvidenceError(f"{path} holds the link of stage {link.name}, signed by {key}.")
    if not fits_kind(name, link.environment.kind):
        raise EvidenceError(f"A stage of kind {link.environment.kind} cannot be named {name}.")

    twin = run_format.attestation_path(name)
    _require(files, twin)
    said = open_statement(bundle := files[twin], [key], LINK_PREDICATE, LinkPredicate, twin, exact=True)
    if said.content != run_format.link_statement(link):
        raise EvidenceError(f"{twin} and {path} say different things.")

    if run_format.record_path(name) not in link.products:
        raise EvidenceError(f"Stage {name} has no record.")
    for product, digests in link.products.items():
        if not run_format.may_produce(name, product, digests.sha256):
            raise EvidenceError(f"Stage {name} signs {product}, which is not one of its own paths.")
        _require(files, product)
        if not vault.admit(product, digests.sha256):
            raise EvidenceError(f"{product} was changed after stage {name} signed it.{_cause(files, product, digests)}")
    for wrapper, data in ((path, envelope), (twin, bundle)):
        vault.admit(wrapper, sha256(data), data)
    signer, products, wrappers = (
        grant.principal if grant else key,
        vault.whole(link.products),
        vault.whole((path, twin)),
    )
    return Stage(link.name, link.environment.kind, link, signer, key, signed.digest, products, wrappers)


def _unpacked(links: list[Stage], vault: Vault) -> dict[str, Stage]:
    stages: dict[str, Stage] = {}
    for link in links:
        for stage in jobs_in_batch(link, vault) if link.kind == BATCH else [link]:
            if stages.setdefault(stage.name, stage) is not stage:
                raise EvidenceError(f"The run has two stages named {stage.name}.")
        if len(stages) > MAX_JOBS + len(links):
            raise LimitError(f"The run has more than the limit of {MAX_JOBS:,} jobs.")
    return stages


def _cause(files: Mapping[str, bytes], path: str, signed: Digests) -> str:
    unix = b"".join(islice(blocks_of(files, path), 32)).replace(b"\r\n", b"\n")
    if signed.sha256 not in (sha256(unix), sha256(unix.replace(b"\n", b"\r\n"))):
        return ""
    return (
        " Only its line ends differ, as git's core.autocrlf or a transfer in text mode leaves them. Move the original "
        "run as one file, with `qattest pack`, or commit it with a .gitattributes in its folder that says `* -text`."
    )


def _require(files: Mapping[str, bytes], path: str) -> None:
    if path not in files:
        raise EvidenceError(f"{path} is missing from the run.")


def _check_order(stages: list[Stage]) -> None:
    seen: set[str] = set()
    index, previous = 0, None
    for stage in stages:
        position = stage.link.environment
        if position.run != stages[0].link.environment.run:
            raise EvidenceError(f"Stages {stages[0].name} and {stage.name} come from different runs.")
        if stage.name in seen:
            raise EvidenceError(f"Stage {stage.name} has two links.")
        if (position.index, position.previous) != (index, previous) or (index == 0) != (stage.name == "start"):
            raise EvidenceError(f"The chain breaks before {stage.name}: a stage was dropped, added or replaced.")
        if "seal" not in seen:
            index, previous = index + 1, stage.digest
        seen.add(stage.name)


def _check_flow(stages: list[Stage]) -> None:
    made: dict[str, Digests] = {}
    for stage in stages:
        for path, digests in stage.link.materials.items():
            if made.get(path) != digests:
                raise EvidenceError(f"Stage {stage.name} used a {path} that no earlier stage made.")
        made.update(stage.link.products)


def _check_seal(evidence: Evidence, unread: set[str]) -> None:
    chain = [(stage.name, stage.digest) for stage in evidence.links.values()]
    if not evidence.sealed:
        if "reference" in evidence.stages:
            raise EvidenceError("The run has a reference, but no seal.")
        return
    seal = evidence.stage("seal")
    if seal.record(Seal).stages != chain[: seal.index]:
        raise EvidenceError("The seal lists other stages than the run has.")
    for stage in evidence.links.values():
        if stage.index > seal.index and not kind_named(stage.kind).late:
            raise EvidenceError(f"Stage {stage.name} follows the seal, as only a reference, anchor or witness may.")
        if stage.index < seal.index and role_of(stage.name) != "operator":
            raise EvidenceError(f"The {stage.name} comes before the seal.")
    places = tuple(
        p for name in (*unread, cut_short(evidence)) if name and name not in evidence.stages for p in _places(name)
    )
    for path in evidence.unsigned:
        if not path.startswith(places):
            raise EvidenceError(f"{path} was added to the run: no link covers it.")


def cut_short(evidence: Evidence) -> str | None:
    """The stage after the seal of which there is a draft of the link, and no link."""
    drafts = (path for path in evidence.unsigned if path.startswith("links/") and path.endswith(run_format.DRAFT))
    stages = (path.removeprefix("links/").partition(".")[0] for path in drafts)
    late = (stage for stage in stages if kind_named(stage).late)
    return next((stage for stage in late if stage not in evidence.stages), None)


def _places(stage: str) -> tuple[str, ...]:
    own = (f"{folder}/{stage}." for folder in ("links", "attestations", "artifacts"))
    return *own, run_format.file_path(stage, ""), f"signers/{role_of(stage)}."
