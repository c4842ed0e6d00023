"""All that a check may see: authenticated evidence, the policy, and what the auditor brought."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from policies.policy import CLAIMS, Policy, Tolerances
from policies.signers import Principal
from provenance.errors import InputError, LimitError, explain
from provenance.kernels.records import ShotNull
from provenance.pipeline.records import Input
from verifier.core.commitments import SignedCommitment
from verifier.core.evidence import Evidence
from verifier.core.fetched import Fetched
from verifier.core.signatures import Signed
from verifier.core.verdict import Claim, Contract, Finding, Outcome, Workings


@dataclass(frozen=True)
class Case:
    run: Evidence
    policy: Policy | None
    """None for a signed job that is checked for consistency alone."""
    owner: Principal | None = None
    encoding: Input | None = None
    """The auditor's own encoding of the raw data."""
    provider: Mapping[str, Fetched] | None = None
    """The provider's record of the run's jobs, fetched over the auditor's own connection."""
    latest: tuple[SignedCommitment, ...] = ()
    """The label commitments that the auditor knows to be published."""
    roots: tuple[str, ...] = ()
    """Sigstore trusted roots, as JSON, whose logs and timestamp authorities the auditor believes."""
    shot_nulls: Sequence[Signed[ShotNull] | InputError] = ()
    """The auditor's nulls for noisy devices, each authenticated or else refused."""
    calibrations: Sequence[tuple[str, bytes]] = ()
    """The auditor's own copies of IBM's backend properties, each with the name of its device."""
    workings: Sequence[Workings] = ()
    """What the checks worked out, once they have all run. No check sees any."""

    @property
    def tolerances(self) -> Tolerances:
        return self.policy.tolerances if self.policy else Tolerances()


Check: TypeAlias = Callable[[Case], Iterable[Outcome]]


def guarded(contract: Contract, name: str, outcomes: Callable[[], Iterable[Outcome]]) -> Iterator[Outcome]:
    """Run a check so that no error can end in an allow: malformed evidence blocks, all else holds.

    Nor is any claim certified then, whatever another check says of it.
    """
    try:
        yield from outcomes()
        return
    except LimitError as error:
        yield Finding(contract, name, "hold", str(error))
    except InputError as error:
        yield Finding(contract, name, "block", str(error))
    except Exception as error:
        yield Finding(contract, name, "hold", f"The check could not finish: {explain(error)}")
    yield from (Claim(claim, "unverified") for claim in CLAIMS)
