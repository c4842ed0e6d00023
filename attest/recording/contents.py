"""Which files of a folder its links name. Nothing is authenticated: this says what to pack or clear, never to trust."""

from collections.abc import Mapping
from contextlib import suppress

from provenance.errors import InputError
from provenance.files import DRAFT_PREFIX
from provenance.format.batches import journal_path
from provenance.format.envelope import Envelope
from provenance.format.grants import bundle_path, grant_path
from provenance.format.kinds import role_of
from provenance.format.records import decode, sha256
from provenance.format.stages import DRAFT, GIT_ATTRIBUTES, Link, attestation_path, is_git_attributes, record_path


def named_by_links(files: Mapping[str, bytes], suffix: str = "") -> set[str]:
    named = set()
    for path in files:
        match path.removeprefix("links/").removesuffix(suffix).split("."):
            case [stage, keyid, "link"] if path.startswith("links/") and path.endswith(suffix):
                grant = grant_path(role_of(stage), keyid)
                named |= {path, record_path(stage), attestation_path(stage), grant, bundle_path(grant)}
                if stage == "start" and (suffix or is_git_attributes(GIT_ATTRIBUTES, files.get(GIT_ATTRIBUTES, b""))):
                    named.add(GIT_ATTRIBUTES)
                with suppress(InputError):
                    link = decode(payload := decode(files[path], Envelope, path).payload, Link, path)
                    named.update(link.products, () if suffix else [journal_path(sha256(payload))])
    return named & files.keys()


def half_written(files: Mapping[str, bytes]) -> set[str]:
    """What a killed process left of a stage. Any other file may be someone's work."""
    drafted = named_by_links(files, DRAFT)
    papers = {path for path in files if path.startswith(f"signers/{DRAFT_PREFIX}")}
    return papers | (drafted and drafted - named_by_links(files))
