"""The noise envelope on 792 circuits that ran on IBM's devices, against the snapshots in IBM's client.

A forgery's cell says how many were held, then how many passed as plausible.
Each source is judged with the constants that the other two choose, and all are judged with those that are shipped.
"""

import itertools
import sys
import tempfile
import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from attest.signing import new_key
from benchmarks.harness import Row, process
from tests.support.hardware import records, sign_records
from verifier.core.case import Case
from verifier.core.chain import authenticate
from verifier.noise.bands import SLACK, Slack
from verifier.noise.counts import Events, judge
from verifier.noise.expected import noises
from verifier.noise.pubs import events_of
from verifier.reading.runs import read_run
from verifier.reading.trust import load_trust
from verifier.recomputation import finished_pubs

DATA = Path(__file__).parents[2] / "shared" / "data"
SOURCES = ("kernel", "deep", "wide")
LEVEL = 0.001 / 4
GRID = [Slack(*pair) for pair in itertools.product((2, 2.5, 3, 4, 5, 6), (0.2, 0.3, 0.4, 0.5, 0.7, 1.0))]
DEPTHS = {"0 to 50": 50, "51 to 149": 149, "150 and more": 10**9}
FORGED = ("junk", "other", "noiseless")


@dataclass
class Circuit:
    source: str
    job: str
    gates: int
    shots: int
    rows: int
    """In its job, which share the level."""
    unforeseen: bool
    events: Events | None
    seen: dict[str, np.ndarray]
    """How often each event happened, in the honest shots and in each forgery."""

    def outcome(self, kind: str, slack: Slack) -> str:
        if self.events is None or kind not in self.seen:
            return "untested"
        judged = judge(self.events, self.seen[kind], self.shots, LEVEL / self.rows, slack)
        if judged.misfit and not self.unforeseen:
            return "held"
        power = judged.power or (judged.blank and self.rows > 1)
        return "plausible" if judged.fits and power and not judged.strays else "no power"


def measure(source: str, run: Path, signer: Path) -> list[Circuit]:
    """Each job is recomputed as if it were a run of its own."""
    trust, files, random = load_trust(None, None, signer), read_run(run), np.random.default_rng(0)
    evidence = authenticate(files, trust.signers, trust.revoked)
    pubs = finished_pubs(evidence)
    sizes, shots, found = Counter(pub.job.name for pub in pubs), [pub.bits(evidence)[0] for pub in pubs], []
    for pub, bits in zip(pubs, shots, strict=True):
        if not pub.index:
            case = Case(replace(evidence), None)
        noise = noises(case).of(pub.job, pub.index)
        events = None if isinstance(noise, str) else next(events_of(case, pub, noise), None)
        seen = {}
        if events:
            alike = [at for at, each in enumerate(pubs) if shots[at].shape == bits.shape and each.record != pub.record]
            seen = {"honest": events.tally(bits), "junk": events.tally(random.integers(2, size=bits.shape))}
            seen |= {"other": events.tally(shots[random.choice(alike)])} if alike else {}
            seen["noiseless"] = random.binomial(len(bits), events.ideal.clip(0, 1))
            if source == "kernel" and events.ideal[0] < 0.5:
                raised = random.permutation(bits)
                raised[np.flatnonzero(raised.any(axis=1))[: round(0.02 * len(bits))]] = 0
                seen["raised"] = events.tally(raised)
        gates = evidence.circuit(pub.record.circuit).num_nonlocal_gates()
        unforeseen = not isinstance(noise, str) and noise.unforeseen
        found.append(Circuit(source, pub.job.name, gates, len(bits), sizes[pub.job.name], unforeseen, events, seen))
    return found


def choose(circuits: list[Circuit]) -> Slack:
    """The narrowest constants that hold no honest circuit of these, each taken one step further for safety."""
    faults, biases = (sorted({slack[at] for slack in GRID}) for at in (0, 1))
    for slack in sorted(GRID, key=lambda slack: slack.faults * (1 + 2 * slack.bias)):
        if all(each.outcome("honest", slack) != "held" for each in circuits):
            steps = (min(axis.index(at) + 1, len(axis) - 1) for axis, at in zip((faults, biases), slack, strict=True))
            return Slack(faults[next(steps)], biases[next(steps)])
    return GRID[-1]


def table(title: str, circuits: list[Circuit], slacks: dict[str, Slack]) -> Iterator[Row]:
    kinds = ("honest", "raised", *FORGED)
    judged = [(each, {kind: each.outcome(kind, slacks[each.source]) for kind in kinds}) for each in circuits]
    groups: dict[str, list[dict[str, str]]] = {name: [] for name in (*DEPTHS, "kernel job")}
    for each, found in judged:
        depth = next(name for name, most in DEPTHS.items() if each.gates <= most)
        groups["kernel job" if each.source == "kernel" else depth].append(found)
    print(
        f"\n{title}\n\n| Two-qubit gates | Circuits | Plausible | No power | Out of reach | Held |",
        end="",
        file=sys.stderr,
    )
    print(" Junk | Another circuit's | Noiseless |\n" + "|---" * 9 + "|", file=sys.stderr)
    for name, group in groups.items():
        honest = Counter(found["honest"] for found in group)
        cells = [len(group), *(honest[word] for word in ("plausible", "no power", "untested", "held"))]
        tried = [[found[kind] for found in group if found[kind] != "untested"] for kind in FORGED]
        held = [f"{each.count('held')} / {each.count('plausible')}" for each in tried]
        print(f"| {name} | " + " | ".join(map(str, [*cells, *held])) + " |", file=sys.stderr)
    wrong = [each for each, found in judged if found["honest"] == "held"]
    jobs, bad = ({(each.source, each.job) for each in some} for some in (circuits, wrong))
    yield Row(
        f"{title}: honest circuits held", f"{len(wrong)} of {len(circuits)}", "1%", len(wrong) <= len(circuits) / 100
    )
    yield Row(f"{title}: honest jobs held", f"{len(bad)} of {len(jobs)}", "2%", len(bad) <= len(jobs) / 50)
    shallow = [*groups["0 to 50"], *groups["kernel job"]]
    for kind, words, target in (
        ("junk", "junk", 0.95),
        ("other", "another circuit's counts", 0.9),
        ("raised", "+0.02", 1),
    ):
        tried = [found[kind] for found in shallow if found[kind] != "untested"]
        stopped = len(tried) - tried.count("plausible")
        measured = f"{stopped} of {len(tried)}, {tried.count('held')} of them held as misfits"
        yield Row(f"{title}: {words} not allowed", measured, f"{target:.0%}", stopped >= target * len(tried))


def tables(circuits: list[Circuit]) -> Iterator[Row]:
    chosen = {source: choose([each for each in circuits if each.source != source]) for source in SOURCES}
    print(f"Chosen without each source: {chosen}. On all: {choose(circuits)}.", file=sys.stderr)
    yield from table("Held-out constants", circuits, chosen)
    yield from table("Shipped constants", circuits, dict.fromkeys(SOURCES, SLACK))


def run() -> Iterator[Row]:
    warnings.filterwarnings("ignore", ".*no signal to check")
    with tempfile.TemporaryDirectory() as name:
        folder, circuits = Path(name), []
        new_key(folder / "operator")
        for source in SOURCES:
            sign_records(records(DATA, source), folder / source, folder / "operator.key")
            circuits += measure(source, folder / source, folder / "operator.pub")
        yield from tables(circuits)
        command = [sys.executable, "-m", "attest", "verify", folder / "kernel", "--signer", folder / "operator.pub"]
        seconds, _ = process(command)
        yield Row(
            "Verify a job of 630 kernel circuits of 15 qubits, whole process", f"{seconds:.1f} s", "10 s", seconds < 10
        )
