"""The jobs inside a batch or a journal, each as a stage of its own, with no I/O. The rules are in `chain`."""

from collections.abc import Iterator, Sequence

from provenance.errors import EvidenceError
from provenance.format.batches import FRAME, PACKED, Batch, Member, entry_message, journal_path
from provenance.format.kinds import fits_kind
from provenance.format.records import decode, sha256
from provenance.format.stages import SHARED_PATH, file_path, may_produce, record_path
from verifier.core.evidence import Stage
from verifier.core.vault import Files, Span, Vault


def jobs_in_batch(batch: Stage, vault: Vault) -> list[Stage]:
    stored = file_path(batch.name, PACKED)
    if batch.products.keys() != {stored, record_path(batch.name)}:
        raise EvidenceError(f"Stage {batch.name} must sign its record and {PACKED}, and nothing else.")
    return list(_jobs(batch, batch.record(Batch).jobs, vault, stored))


def jobs_in_journal(last: Stage, journal: bytes, vault: Vault) -> list[Stage]:
    """The jobs that follow the run's `last` link. An entry that a kill or a power cut left unfinished is none."""
    path, previous, at = journal_path(last.digest), last.digest, 0
    members, parts = list[Member](), list[bytes]()
    while at + FRAME.size <= len(journal):
        head, body, tail = FRAME.unpack_from(journal, at)
        start = at + FRAME.size
        if (end := start + head + body + tail) > len(journal):
            break
        message = entry_message(previous, sha256(entry := journal[start : end - tail]))
        if not last.key.signed(message, journal[end - tail : end]):
            if not journal[end - 8 :].strip(b"\0"):  # the disk had the file's length, and not yet its bytes
                break
            raise EvidenceError(
                f"Entry {len(members) + 1} of {path} is not signed by {last.key} for that place in this run. "
                f"To go on without it and all after it, cut the file to {at} bytes."
            )
        members.append(decode(entry[:head], Member, path))
        parts.append(entry[head:])
        previous, at = sha256(message), end
    vault.hold(path, b"".join(parts))
    return list(_jobs(last, members, vault, path))


def _jobs(carrier: Stage, members: Sequence[Member], vault: Vault, stored: str) -> Iterator[Stage]:
    data, at = vault.read(stored), 0
    for member in members:
        name, spans = member.name, dict[str, Span]()
        if not fits_kind(name, "job"):
            raise EvidenceError(f"{stored} holds {name[:80]!r}, which is no name for a job.")
        for path, size in member.files:
            digest = sha256(data[at : at + size]) if SHARED_PATH.fullmatch(path) else ""
            if path in spans or not may_produce(name, path, digest):
                raise EvidenceError(f"{stored} holds {path[:160]!r} for {name}, twice or not as one of its own paths.")
            spans[path], at = (stored, at, at + size), at + size
        if record_path(name) not in spans:
            raise EvidenceError(f"Stage {name} has no record.")
        yield Stage(name, "job", carrier.link, carrier.signer, carrier.key, carrier.digest, Files(vault, spans))
    if at != len(data):
        raise EvidenceError(f"{stored} has {len(data):,} bytes, and its jobs account for {at:,}.")
