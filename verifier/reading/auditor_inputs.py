"""Reading what an auditor brings to a verification, beside the run and the policy."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from policies.principals import load_root
from provenance.errors import InputError, UsageError
from provenance.files import StrPath
from provenance.pipeline.records import Input
from provenance.tables.reading import Source
from verifier.core.case import Case
from verifier.core.evidence import Evidence
from verifier.core.fetched import Fetched
from verifier.reading.commitments import read_latest
from verifier.reading.shot_nulls import open_shot_nulls, sort_calibrations
from verifier.reading.trust import Trust

Paths: TypeAlias = StrPath | Sequence[StrPath]
Tables: TypeAlias = tuple[Source, Source]


class AuditorInputs(NamedTuple):
    """As `verifier.verify` describes them."""

    data: Tables | None = None
    service: object = None
    refetch: bool = False
    calibration: Paths = ()
    trust_root: StrPath | None = None
    latest: Paths | None = None


def gather(run: Evidence, trust: Trust, inputs: AuditorInputs) -> Case:
    """The case for the checks."""
    data, service, refetch, calibration, trust_root, latest = inputs
    devices, nulls = sort_calibrations(calibration or ())
    return Case(
        run,
        trust.policy,
        trust.owner,
        encoding=_encoding(run, trust, data) if data and run.sealed else None,
        latest=tuple(read_latest(latest, trust.signers("reference"))),
        roots=(load_root(trust_root),) if trust_root else (),
        shot_nulls=open_shot_nulls(nulls, trust),
        calibrations=devices,
        provider=_provider(run, service) if refetch or service is not None else None,
    )


def _encoding(run: Evidence, trust: Trust, data: Tables) -> Input | None:
    from provenance.pipeline.encoding import encode_tables

    approved = trust.policy.pipeline if trust.policy else None
    if "input" not in run.stages:
        if approved:
            return encode_tables(*data, approved.declaration.preprocessing)
        raise UsageError("The run records no input, so there is nothing to compare with --data. Leave it out.")
    try:
        declared = run.stage("input").record(Input)
    except InputError:
        return None  # The input contract blocks a malformed record.
    return encode_tables(*data, (approved.declaration if approved else declared).preprocessing, like=declared)


def _provider(run: Evidence, service: object) -> dict[str, Fetched]:
    from verifier.providers.fetcher import fetch

    return fetch(run, service)
