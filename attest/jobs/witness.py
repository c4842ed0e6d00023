"""Witnessing: someone whom the policy trusts fetches a run's jobs once, and signs what the provider returned."""

import logging
from dataclasses import replace
from pathlib import Path

from attest.recording.chain import Chain
from attest.signing import KeySource, load_signer
from policies.signers import party
from provenance.errors import InputError, ProviderError
from provenance.files import StrPath
from provenance.format.providers import ANY_PROVIDER
from provenance.format.records import encode, sha256
from provenance.jobs import Job
from provenance.jobs.witnessed import WITNESS, Witnessed, record_file, result_file
from verifier.providers.fetcher import Fetched, fetch
from verifier.toolkit import Evidence, Trusted, authenticate, load_trust


def witness(run: StrPath, key: KeySource, policy: StrPath, trust: Trusted, *, service: object = None) -> str:
    """Fetch the jobs of the sealed run in the folder `run`, sign the answers into it, and return the stage's name.

    The policy must list `key` under `roles.witness`. With no `service`, the client's default account asks. The
    answers are signed whether or not they agree with the run: every verifier compares them for itself.
    """
    if Path(run).is_file():
        raise InputError(f"{run} is a file. Unzip it, witness the run's folder, then pack it again.")
    signer, trusted = load_signer(key), load_trust(policy, trust)
    if not trusted.policy or signer.principal not in trusted.policy.witness:
        raise InputError(f"The policy does not list {signer.principal} under roles.witness.")
    chain = Chain(Path(run), run_id="")
    try:
        files, leftovers = chain.read()
        evidence = authenticate(files, trusted.signers, trusted.revoked)
        if not evidence.sealed:
            raise InputError(f"{run} is not sealed. Jobs are witnessed once the run has finished.")
        if party(signer.principal) in evidence.operators | trusted.policy.operators:
            raise InputError(f"{signer.principal} is an operator, and so no witness. Someone else must fetch the jobs.")
        seen = _readable(evidence, fetch(evidence, service))
        contents = {record_file(job): encode(replace(each, results=b"", calibration=b"")) for job, each in seen.items()}
        contents |= {result_file(job): each.results for job, each in seen.items()}
        calibrations = {job: each.calibration for job, each in seen.items() if each.calibration}
        record = Witnessed(list(seen), {job: sha256(data) for job, data in calibrations.items()})
        chain.take_up(evidence, files, leftovers)
        name, shared = chain.next_name(WITNESS), [("json", data) for data in set(calibrations.values())]
        chain.add(name, record, signer, contents, shared, (), durable=True)
        return name
    finally:
        chain.lock.release()


def _readable(run: Evidence, fetched: dict[str, Fetched]) -> dict[str, Fetched]:
    """A stage is for ever, so it leaves out what a second try or another account might still get."""
    if not fetched:
        raise InputError(f"The run has no job on {ANY_PROVIDER}, so there is nothing to witness.")
    missed = {}
    for job, each in fetched.items():
        unread = next((reason for reason in each.circuits.values() if isinstance(reason, str)), None)
        if each.problem or unread:
            missed[job] = each.problem or unread
        elif run.stage(job).record(Job).id and each.job is None:
            missed[job] = "It is private or deleted, or in an instance that this account cannot read."
    if len(missed) == len(fetched):
        raise ProviderError("Nothing was signed: {} could not be fetched. {}".format(*next(iter(missed.items()))))
    for job, reason in missed.items():
        logging.getLogger("qattest").warning("%s could not be fetched, and is left out. %s", job, reason)
    return {job: each for job, each in fetched.items() if job not in missed}
