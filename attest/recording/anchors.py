"""Anchoring: having an outside log and timestamp authority vouch that something existed by now.

Nothing here is sent unless asked, and then only a SHA-256 digest.
"""

import datetime
import logging
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from attest.recording.chain import Chain
from attest.signing import KeySource, Signer, load_signer
from policies.principals import MAX_KEY_BYTES
from policies.signers import Key
from provenance.errors import InputError, ServiceError
from provenance.files import StrPath, read_file, refuse_existing, write_file
from provenance.format.anchors import LISTING, Anchor, Premise, Proof, listing, proof_path
from provenance.format.envelope import unwrap
from provenance.format.grants import bundle_path, grant_text
from provenance.format.records import decode, encode, sha256
from verifier.toolkit import Evidence, Trust, Trusted, authenticate, load_trust, principals

if TYPE_CHECKING:
    from attest.signing.instance import Instance


def anchor_file(path: StrPath, config: StrPath | None = None, *, log: bool = True) -> datetime.datetime:
    """Anchor a signed commitment, policy or summary into PATH.anchor.json, and return the outside time.

    `config` is the trust configuration of a private Sigstore instance. Without `log`, only a timestamp
    authority is asked.
    """
    refuse_existing(proof_path(path))
    data = _signed_file(path)
    proof, time = instance_for(None, config).prove(data, log=log)
    write_file(proof_path(path), encode(proof))
    return time


def read_premise(path: StrPath) -> tuple[Premise, bytes]:
    """An anchored file, as the stage that a run starts from."""
    data = _signed_file(path)
    if not Path(proof_path(path)).exists():
        raise InputError(f"{path} is not anchored, so no run can show that it came later. Run: qattest anchor {path}")
    proof = decode(read_file(proof_path(path), MAX_KEY_BYTES), Proof, proof_path(path))
    if proof.digest != sha256(data):
        raise InputError(f"{path} was changed after it was anchored in {proof_path(path)}.")
    return Premise(proof), data


def _signed_file(path: StrPath) -> bytes:
    data = read_file(path)
    try:
        unwrap(data, str(path))
    except InputError:
        # The digest of a bare label store can be guessed, and a premise is copied into a public run.
        raise InputError(f"{path} is not a signed file. Give a commitment, a policy layout or a summary.") from None
    return data


def anchor_run(
    run: StrPath,
    key: KeySource,
    config: StrPath | None = None,
    *,
    policy: StrPath | None = None,
    trust: Trusted | None = None,
    signer: Trusted = (),
    run_keys: Sequence[str] = (),
    log: bool = True,
) -> datetime.datetime | None:
    """Add an anchor to a sealed run, signed by `key`, and return the outside time.

    The run must be signed as the policy says or, with none, by `key` or `signer`. `run_keys` are the ids
    of run keys that the log missed; a keyless `key` signs their grants first. If the run then still waits
    for its seal or for another identity, that is all, and None is returned.
    """
    if Path(run).is_file():
        raise InputError(f"{run} is a file. Anchor the run's folder, then pack it.")
    path, operator = Path(run), load_signer(key)
    trusted = load_trust(policy, trust) if policy or trust else Trust([operator.principal, *principals(signer)])
    chain = Chain(path, run_id="")
    try:
        files, leftovers = chain.read()
        for grant, text in _named_grants(files, run_keys).items():
            write_file(path / bundle_path(grant), operator.sign_file(text))
        if run_keys:
            files, leftovers = chain.read()
        if run_keys and (_unlogged(files) or not any(name.startswith("links/seal.") for name in files)):
            return None
        evidence = authenticate(files, trusted.signers, trusted.revoked)
        if not evidence.sealed:
            raise InputError(f"{run} is not sealed. Finish the run, then anchor it.")
        if operator.principal not in trusted.signers("anchor"):
            raise InputError(f"The policy does not let {operator.principal} sign an anchor. Use an operator's key.")
        chain.take_up(evidence, files, leftovers)
        return add_anchor(chain, operator, instance_for(operator, config), listed(evidence), log=log)
    finally:
        chain.lock.release()


def _unlogged(files: Mapping[str, bytes]) -> list[str]:
    grants = (path for path in files if path.startswith("signers/operator.") and path.endswith(".pub"))
    return [path for path in grants if bundle_path(path) not in files]


def _named_grants(files: Mapping[str, bytes], run_keys: Sequence[str]) -> dict[str, bytes]:
    """Anyone who can write to the folder can put text or a key there, so only what the user names is signed."""
    unlogged = _unlogged(files)
    named = {}
    for path in unlogged:
        key = Key.from_pem(text := files[path], path)
        run_id = re.search("[0-9a-f]{64}", text.decode("ascii", "replace"))
        if key.keyid in run_keys and run_id and text == grant_text(run_id[0], "operator", key.pem()):
            named[path] = text
    if unlogged and not named:
        raise InputError(
            f"No identity has signed {unlogged[0]}. Give --key keyless and, as --run-key, the id that the run "
            "printed when the log was down. If you did, the run's key has been replaced: do not vouch for it."
        )
    return named


def listed(evidence: Evidence) -> dict[str, dict[str, str]]:
    """The digests of each stage's files. An anchor after the seal may be removed, so none rests on another."""
    seal = evidence.stage("seal").index
    stages = evidence.links.values()
    return {stage.name: stage.digests() for stage in stages if stage.kind != "anchor" or stage.index < seal}


class Anchoring:
    """The anchors that a run makes as it goes. A service that is down costs an anchor, never the run."""

    def __init__(self, signer: Signer, config: StrPath | None) -> None:
        self._signer, self._config = signer, config
        # A configuration that cannot be read is found before the run starts.
        self._instance = instance_for(signer, config) if config else None
        self._down = False

    def add(self, chain: Chain, stages: Mapping[str, Mapping[str, str]]) -> None:
        if self._down and "seal" not in stages:  # or every job would wait for the retries
            return
        try:
            self._instance = self._instance or instance_for(self._signer, self._config)
            add_anchor(chain, self._signer, self._instance, stages)
        except ServiceError as error:
            self._down = True
            message = "%s The run is kept. Once it is sealed, anchor it with: qattest anchor %s --key KEY"
            logging.getLogger("qattest").warning(message, error, chain.path)


def instance_for(signer: Signer | None, config: StrPath | None) -> "Instance":
    """The instance that `config` describes, else a keyless signer's own, else the public one."""
    from attest.signing.instance import Instance
    from attest.signing.keyless import KeylessSigner

    return signer.instance if isinstance(signer, KeylessSigner) and config is None else Instance(config)


def add_anchor(
    chain: Chain, signer: Signer, instance: "Instance", stages: Mapping[str, Mapping[str, str]], *, log: bool = True
) -> datetime.datetime:
    """Anchor `stages`, each given with the digests of its files, and sign the proof into the run."""
    text = listing({path: digest for digests in stages.values() for path, digest in digests.items()})
    files, entry = {LISTING: text}, None
    if log and "seal" in stages and (bundle := _identity_signature(signer, instance, text)):
        files[bundle_path(LISTING)] = bundle
        (entry,) = decode(bundle, dict[str, Any], "The bundle")["verificationMaterial"]["tlogEntries"]
    proof, time = instance.prove(text, log=log, entry=entry)
    chain.add(chain.next_name("anchor"), Anchor(list(stages), proof), signer, files, (), (), durable=True)
    return time


def _identity_signature(signer: Signer, instance: "Instance", text: bytes) -> bytes | None:
    """For stock tools, the identity's own signature over the whole run, if its login still holds."""
    from attest.signing.keyless import KeylessSigner

    if not (isinstance(signer, KeylessSigner) and signer.instance.root == instance.root):
        return None
    try:
        signer.renew(browser=False)
    except ServiceError:
        return None
    return signer.sign_file(text)
