"""The grants of a keyless run, with no I/O. A key in the run counts as an identity only if:

1. an identity that the caller trusts for the stage signed its grant, and a log recorded that;
2. the grant names this run, and the role to which the stage belongs.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from policies.signers import Identity, Key, Principal
from provenance.errors import EvidenceError, UnloggedError
from provenance.format.grants import Role, bundle_path, grant_path, grant_text
from provenance.format.records import decode, encode
from verifier.core.signatures import certified_signer, edited


@dataclass(frozen=True)
class Grant:
    key: Key
    principal: Principal
    role: Role
    text: bytes
    paths: tuple[str, ...]

    def check_run(self, run_id: str) -> None:
        if self.text != grant_text(run_id, self.role, self.key.pem()):
            raise EvidenceError(f"{self.paths[0]} is a grant for another run or role.")


class Grants:
    def __init__(self, files: Mapping[str, bytes], own: Sequence[Key]) -> None:
        self._files, self._own = files, own
        self._opened: dict[object, Grant] = {}

    def find(self, role: Role, keyid: str, trusted: Sequence[Principal]) -> Grant | None:
        """The authenticated grant of a key, or None if the run has none for it."""
        path = grant_path(role, keyid)
        if path not in self._files:
            return None
        # Equal identities may rest on different roots, and one stage's root must not serve another.
        question = (path, *((p, p.root) if isinstance(p, Identity) else p for p in trusted))
        if question not in self._opened:
            self._opened[question] = self._open(path, role, trusted)
        return self._opened[question]

    def _open(self, path: str, role: Role, trusted: Sequence[Principal]) -> Grant:
        text, signature = self._files[path], bundle_path(path)
        if (bundle := self._files.get(signature)) is not None:
            identity = certified_signer(bundle, text, trusted, path)
            if encode(decode(bundle, object, signature)) != bundle:
                raise edited(signature)
            return Grant(Key.from_pem(text, path), identity, role, text, (path, signature))
        key = Key.from_pem(text, path)
        if key in self._own:
            return Grant(key, key, role, text, (path,))
        if not any(isinstance(principal, Identity) for principal in trusted):
            raise EvidenceError(f"{path} is the key of a keyless run, and no identity is trusted to sign it.")
        raise UnloggedError(
            f"No identity has signed {path}, so nothing shows who made the run. "
            "If the log was down, its operator completes it with `qattest anchor`."
        )
