"""Finding, among all that a run measured, the readings from which a value follows."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from contextlib import suppress
from functools import cache

import numpy as np
from msgspec.structs import replace

from provenance.errors import InputError
from provenance.results.operators import BASIS, Operator
from provenance.results.records import Measured, Reading
from verifier.toolkit import Derived, Deriver, Evidence, PubRef, Readout, Wires, Wiring, bases

Row = tuple[PubRef, int, Readout]


class Search:
    def __init__(self, run: Evidence) -> None:
        self.deriver, self.wiring = Deriver(run), Wiring(run)
        self.pubs = [pub for pub in self.deriver.pubs.values() if pub.job.record.request.pubs]
        self._shares = cache(self._share)

    def candidates(self, operator: Operator, asked: Measured) -> list[Measured]:
        """The ways in which the run may give this statistic, in the order of its jobs."""
        plain = asked.statistic == "mean"
        found = [*(self._estimated(operator) if plain else ()), *self._sampled(operator, plain)]
        found.sort(key=lambda readings: (readings[0].job, readings[0].pub, readings[0].index))
        return [replace(asked, readings=readings) for readings in found]

    def derived(self, operator: Operator, candidates: Iterable[Measured]) -> Iterator[tuple[Measured, Derived]]:
        """Those that do give it, each with its witness."""
        for measured in candidates:
            with suppress(InputError):
                derived = self.deriver.measured(measured, operator)
                yield replace(measured, witness=derived.witness), derived

    def _estimated(self, operator: Operator) -> Iterator[list[Reading]]:
        """One value of the whole observable or else, from one state in one job, a value of each of its pieces."""
        pieces = defaultdict[Hashable, dict[frozenset[object], Reading]](dict)
        for pub in (pub for pub in self.pubs if pub.record.observables):
            entries, values = list(enumerate(zip(*self.deriver.entries(pub), strict=True))), pub.rows
            for wires in self.wiring.qubits(pub):
                shares = self._shares(operator, pub.record.observables, wires)
                for index, (row, column) in entries:
                    if column in shares:
                        words, weight = shares[column]
                        reading = Reading(*pub.key, index, wires, weight)
                        if words == operator.weights.keys() - {()}:
                            yield [reading]
                        else:
                            pieces[pub.job.name, pub.record.circuit, wires, values[row].tobytes()][words] = reading
        for found in pieces.values():
            covered, readings = set[object](), []
            for words in sorted(found, key=len, reverse=True):
                if covered.isdisjoint(words):
                    covered |= words
                    readings.append(found[words])
            yield readings

    def _share(self, operator: Operator, digest: str, wires: Wires) -> dict[int, tuple[frozenset[object], float]]:
        """Those of a pub's observables that are a multiple of some terms of `operator`: the terms, and the factor."""
        back, shares = {wire: qubit for qubit, wire in enumerate(wires) if wire is not None}, {}
        for column, own in enumerate(self.deriver.observables(digest)[1]):
            if own.support and back.keys() >= set(own.support):
                weights = {word: weight for word, weight in own.on(back).weights.items() if word}
                if operator.weights.keys() >= weights.keys():
                    ours, theirs = np.array([(operator.weights[word], weight) for word, weight in weights.items()]).T
                    factor = float(ours @ theirs / (theirs @ theirs))
                    if np.abs(ours - factor * theirs).sum() <= operator.rounding:
                        lost = [word for word in operator.weights if word and word not in weights]
                        whole = sum(abs(operator.weights[word]) for word in lost) <= operator.rounding
                        shares[column] = frozenset[object]([*weights, *(lost if whole else ())]), factor
        return shares

    def _sampled(self, operator: Operator, plain: bool) -> Iterator[list[Reading]]:
        rows = [
            (pub, row, self.wiring.readout(pub))
            for pub in self.pubs
            if not pub.record.observables and all(f.bits is not None for f in pub.job.record.results[pub.index].fields)
            for row in range(len(pub.rows))
        ]
        if operator.diagonal:
            yield from ([Reading(*pub.key, row, readout.wires)] for pub, row, readout in rows)
        elif plain:
            for group in _in_one_state(rows):
                yield from _in_bases(operator, group)


def _in_one_state(rows: list[Row]) -> list[list[Row]]:
    """Rows whose circuits differ only in how they are read. A circuit that comes again starts a new group."""
    groups, latest = list[list[Row]](), dict[Hashable, list[Row]]()
    for pub, row, readout in rows:
        key = readout.body, len(readout.wires), pub.rows[row].tobytes()
        if key not in latest or any(readout == other for _, _, other in latest[key]):
            groups.append([])
            latest[key] = groups[-1]
        latest[key].append((pub, row, readout))
    return groups


def _in_bases(operator: Operator, group: list[Row]) -> Iterator[list[Reading]]:
    """A term that several circuits measure may have been taken from the first, the last, or all of them."""
    width, words = len(group[0][2].wires), [word for word in operator.weights if word]
    if operator.width > width:
        return
    letters, needed = [["Z"] * width for _ in group], defaultdict[int, set[str]](set)
    for qubit, letter in (pair for word in words for pair in word):
        needed[qubit].add(BASIS[letter])
    for qubit in range(width):
        if read := [at for at, (_, _, readout) in enumerate(group) if readout.wires[qubit] is not None]:
            ways = bases([group[at][2].turns[qubit] for at in read])
            if (way := next((way for way in ways if needed[qubit] <= set(way)), None)) is None:
                return
            for at, letter in zip(read, way, strict=True):
                letters[at][qubit] = letter
    able = [
        [
            at
            for at, row in enumerate(group)
            if all(row[2].wires[q] is not None and letters[at][q] == BASIS[a] for q, a in word)
        ]
        for word in words
    ]
    if not all(able):
        return
    choices = [[each[cut] for each in able] for cut in (slice(1), slice(-1, None), slice(None))]
    for chosen in (choice for at, choice in enumerate(choices) if choice not in choices[:at]):
        terms = [tuple(term for term, each in enumerate(chosen) if at in each) for at in range(len(group))]
        yield [
            Reading(*pub.key, row, readout.wires, bases="".join(letters[at]), terms=terms[at])
            for at, (pub, row, readout) in enumerate(group)
            if terms[at]
        ]
