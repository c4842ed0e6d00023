"""The forms in which libraries run a circuit: bound, shifted, measured or not, in another basis, doubled, compiled.

Everything here is a guess, made from gates and layouts that the operator chose. What makes it safe is that each
guess is built from the source alone, by steps that the source's approval covers, and must then be proved equivalent
to what ran. A wrong guess only loses a proof.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Literal

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Clbit, Parameter, ParameterVector

from provenance.format.arrays import Floats
from provenance.format.qubit_layout import Layout
from provenance.qasm.symbolic import QiskitAngle
from verifier.equivalence.binding import Binder
from verifier.equivalence.outline import Outline, Place

FEW_QUBITS = 3
"""Up to here every choice of bases is tried, when a compiler has hidden which was made."""
MAX_OPENED = 20_000
"""The most gates that are taken apart to be lined up."""


@dataclass(frozen=True)
class Seen:
    """A circuit that is said to be another, with the layout that takes that one to it."""

    outline: Outline
    layout: Layout | None = None


@dataclass(frozen=True)
class Guess:
    circuit: QuantumCircuit
    layout: Layout | None = None
    near: bool = False
    """Whether the guess rests on so close a match that, if it is not what ran, what ran is an altered source."""
    shifted: bool = False
    reordered: bool = False
    """Whether its parameters are not the source's, in their order."""
    values: tuple[float, ...] | None = None
    through: Seen | None = None
    """A compiled form that the guess was built from, and that must be proved to prepare the source's state."""
    reads: Mapping[int, tuple[int, str]] = field(default_factory=dict)
    misfit: str | None = None
    """For a guess that took its angles from what ran: why the source cannot have them, or empty if it can."""


@dataclass(frozen=True)
class Sought:
    """The circuit that ran, and what is said of it."""

    ran: Seen
    declared: Sequence[Seen]
    """What it was compiled from."""
    rows: Floats | None
    role: Literal["sampler", "estimator"]
    tolerance: float


def guesses(source: Outline, sought: Sought, compiled: Sequence[Seen], *, bases: bool = True) -> Iterator[Guess]:
    """Forms of `source` that may be what ran, the likeliest first. `compiled` may be compilations of the source."""
    ran = sought.ran
    views = [*sought.declared, Seen(ran.outline)]
    if ran.layout and (moved := ran.outline.moved_back(ran.layout)):
        views.append(Seen(moved, ran.layout))
    for view, template in product(views, [Seen(source), *compiled]):
        close = template.outline.resembles(view.outline)
        if close or len(template.outline.places) == len(view.outline.places) > 0:
            for guess in _bound(source, template, view, sought):
                inner = template.layout or _identity(source)
                layout = view.layout if guess.through else _chained(inner, view.layout)
                turned = template.outline.bases_in(view.outline) if bases else {}
                guess = replace(guess, layout=layout, near=guess.near and close)
                yield from _finished(source, guess, sought, view.outline, inner, turned)
    if len(source.parameters) == len(ran.outline.parameters) and source.static:
        for view in [*sought.declared, ran]:
            yield from _compiled(source, sought, view, bases=bases)
    # One of the two may have been decomposed further than the other.
    for view in views if source.parameters and not ran.outline.parameters else ():
        if not source.resembles(view.outline) and len(source.steps) + len(view.outline.steps) <= MAX_OPENED:
            opened = replace(view, outline=view.outline.opened)
            for guess in _bound(source, Seen(source.opened), opened, sought):
                guess = replace(guess, layout=_chained(_identity(source), view.layout), near=False)
                turned = source.opened.bases_in(opened.outline) if bases else {}
                yield from _finished(source, guess, sought, view.outline, _identity(source), turned)


def _compiled(source: Outline, sought: Sought, view: Seen, *, bases: bool) -> Iterator[Guess]:
    """With no gates to go by, the parameters are the source's, and the layout is the compiler's."""
    fits = view.layout is not None and view.layout.fits(source.circuit.num_qubits)
    layout = view.layout if view.layout and fits else _identity(source)
    # A circuit that was not compiled hides no basis and no layout.
    plain = view.layout is None and view.outline.circuit.num_qubits == source.circuit.num_qubits
    guess = Guess(source.body, layout, near=plain or (fits and sought.role == "estimator"))
    read = sorted(set(sought.ran.outline.reads.values()).intersection(layout.final))
    choices = product("ZXY", repeat=len(read)) if len(read) <= FEW_QUBITS else (basis * len(read) for basis in "ZXY")
    for choice in choices if bases and sought.role == "sampler" else ["Z" * len(read)]:
        yield from _finished(source, guess, sought, sought.ran.outline, layout, dict(zip(read, choice, strict=True)))


def _bound(source: Outline, template: Seen, view: Seen, sought: Sought) -> Iterator[Guess]:
    """The source, at the angles that `view` has where `template` has parameters."""
    ours, theirs = template.outline, view.outline
    if (angles := ours.angles_in(theirs)) is None:
        return
    if not theirs.parameters:
        values = ours.binder.solve(np.array([[float(angle) for angle in angles]]))[0].tolist()
        whole = source.body if source.static else source.circuit
        yield Guess(whole.assign_parameters(values), near=ours.binder.complete, values=tuple(values) or None)
        return
    if not source.static or not ours.static or sought.rows is None or sought.rows.shape[1] != len(theirs.parameters):
        return
    if len(theirs.parameters) == len(source.parameters):
        if (order := _renaming(ours, Binder(angles, theirs.parameters))) is not None:
            renamed = ParameterVector("renamed", len(order))
            yield Guess(source.body.assign_parameters([renamed[at] for at in order]), near=True, reordered=True)
        yield Guess(source.body, near=True)
    shifted = all(isinstance(angle, Parameter) for angle in angles) and len(set(angles)) == len(angles)
    if shifted or len(theirs.parameters) < len(source.parameters):
        taken = dict(zip(ours.places, angles, strict=True)) | _held(ours, theirs, sought.rows, sought.tolerance / 10)
        circuit = ours.rebuilt(taken, theirs.parameters)
        used = Binder(angles, theirs.parameters).angles(sought.rows)
        misfit = ""
        shifted = shifted and bool(ours.binder.misfits(used, sought.tolerance / 10, shifted=False))
        if rows := ours.binder.misfits(used, sought.tolerance / 10, shifted=shifted):
            misfit = f"It has the same gates, but no parameter values give the angles of its row {rows[0]}"
            misfit += ", even with one gate shifted for a gradient." if shifted else "."
        through = None if ours is source else template
        yield Guess(circuit, None, ours.binder.complete, shifted, reordered=True, through=through, misfit=misfit)


def _held(ours: Outline, theirs: Outline, rows: Floats, tolerance: float) -> dict[Place, QiskitAngle]:
    """Parameters that stand for fixed angles, if every row gives them those. PennyLane's circuits have no others."""
    freed = ours.freed_in(theirs)
    fixed = [float(ours.steps[at].item.params[index]) for at, index in freed]
    gaps = np.abs(Binder(list(freed.values()), theirs.parameters).angles(rows) - fixed) if freed else np.zeros((1, 0))
    return freed if (gaps.sum(axis=1) <= tolerance).all() else {}


def _renaming(template: Outline, angles: Binder) -> list[int] | None:
    """For each of the template's parameters, the one that stands for it, if they are the same in another order."""
    point = np.linspace(0.31, 0.73, len(template.parameters))
    values = template.binder.solve(angles.angles(point[None]))[0]
    order = [int(at) for at in np.abs(values[:, None] - point).argmin(axis=1)]
    return order if order != sorted(order) == list(range(len(point))) and np.allclose(values, point[order]) else None


def _finished(
    source: Outline, guess: Guess, sought: Sought, view: Outline, inner: Layout, turned: Mapping[int, str]
) -> Iterator[Guess]:
    """Measure a guess as `view` is measured. `inner` says where the source's qubits are in `view`."""
    if not source.static:
        if sought.role == "sampler" or not source.circuit.num_clbits:
            yield replace(guess, reads={bit: (qubit, "Z") for bit, qubit in source.reads.items()})
        return
    if sought.role == "estimator":
        yield guess
        return
    home = {end: qubit for qubit, end in enumerate(inner.final)}
    # The bits that the source measures keep their meaning.
    qubits = {bit: home[end] for bit, end in view.reads.items() if end in home} | source.reads
    reads = {bit: (qubit, turned.get(inner.final[qubit], "Z")) for bit, qubit in sorted(qubits.items())}
    if not reads:
        return
    place = inner.final if guess.through else range(source.circuit.num_qubits)
    circuit = guess.circuit.copy()
    circuit.add_bits([Clbit() for _ in range(max(view.circuit.num_clbits, max(reads) + 1))])
    for qubit, basis in dict(reads.values()).items():
        if basis == "Y":
            circuit.sdg(place[qubit])
        if basis != "Z":
            circuit.h(place[qubit])
    for bit, (qubit, _) in reads.items():
        circuit.measure(place[qubit], bit)
    yield replace(guess, circuit=circuit, reads=reads)


def _identity(source: Outline) -> Layout:
    qubits = tuple(range(source.circuit.num_qubits))
    return Layout(qubits, qubits)


def _chained(first: Layout, second: Layout | None) -> Layout:
    if second is None or max(*first.initial, *first.final, 0) >= min(len(second.initial), len(second.final)):
        return first
    return Layout(tuple(second.initial[at] for at in first.initial), tuple(second.final[at] for at in first.final))
