"""Which pub of one run answers to which of the other. The jobs of a kernel are compared as that kernel."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable
from dataclasses import dataclass

from provenance.format.arrays import Floats
from provenance.format.records import sha256
from provenance.jobs import StoredJob
from provenance.jobs.records import Pub
from verifier.core.evidence import Evidence, once
from verifier.decoded.jobs import jobs_of, kernel_jobs
from verifier.diff.changes import Comparison


@dataclass(frozen=True)
class Ran:
    """One pub of a job that is done."""

    job: StoredJob
    index: int

    @property
    def pub(self) -> Pub:
        return self.job.record.request.pubs[self.index]

    @property
    def values(self) -> Floats:
        return self.job.values[self.index]

    @property
    def primitive(self) -> str:
        return self.job.record.request.primitive


@dataclass(frozen=True)
class Pairing:
    pairs: list[tuple[Ran, Ran]]
    only_first: list[Ran]
    only_second: list[Ran]


@once
def pairing(runs: Comparison) -> Pairing:
    """Pubs that ask the same pair up anywhere, as threads finish in any order. The rest pair up in order."""
    exact = _pair(_pubs(runs.first), _pubs(runs.second), _question)
    rest = _pair(exact.only_first, exact.only_second, lambda ran: ran.primitive)
    pairs = sorted([*exact.pairs, *rest.pairs], key=lambda pair: runs.first.stage(pair[0].job.name).index)
    return Pairing(pairs, rest.only_first, rest.only_second)


def _question(ran: Ran) -> Hashable:
    return ran.pub, ran.job.record.request.backend.name, sha256(ran.values.tobytes())


def _pubs(run: Evidence) -> list[Ran]:
    kernel = kernel_jobs(run)
    done = (job for job in jobs_of(run) if job.record.status == "done" and job.name not in kernel)
    return [Ran(job, index) for job in done for index in range(len(job.values))]


def _pair(first: list[Ran], second: list[Ran], key: Callable[[Ran], Hashable]) -> Pairing:
    waiting: defaultdict[Hashable, deque[int]] = defaultdict(deque)
    for place, ran in enumerate(second):
        waiting[key(ran)].append(place)
    pairs, alone = [], []
    for ran in first:
        if places := waiting.get(key(ran)):
            pairs.append((ran, second[places.popleft()]))
        else:
            alone.append(ran)
    return Pairing(pairs, alone, [second[at] for at in sorted(at for places in waiting.values() for at in places)])
