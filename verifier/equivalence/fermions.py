"""Proofs at any width for circuits that conserve the number of ones, however their orbital rotations were merged.

Read each qubit as a fermionic mode, in the reference's order. A two-qubit gate that conserves the number is a 2-by-2
rotation of its modes, and an interaction: a phase on the states in which both are filled. Between modes that are not
neighbours, a rotation would need a sign from those in between, so only a diagonal one is accepted there.

Moving every rotation to the start leaves one Slater determinant, followed by interactions that each act on a plane of
orbitals. That form does not depend on how the rotations were split into gates, so two circuits are compared in it.
Each gate's distance from this reading of it is measured and added to the bound. A wrong guess only loses a proof.
"""

import cmath
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import NamedTuple

import numpy as np

from provenance.circuits.gates import Complexes
from verifier.equivalence.budget import Budget
from verifier.equivalence.lowering import lower
from verifier.equivalence.merging import ROUNDING, SWAPPED
from verifier.equivalence.program import IDENTITY, SU2, Pair, Program, Turn, local_matrix, pair_matrix, times
from verifier.equivalence.question import Question
from verifier.equivalence.result import Gap
from verifier.equivalence.rewriting import LOOSE

FLIP: SU2 = (0j, 1j)
NEGLIGIBLE = 1e-9
SLIGHT = 4 * LOOSE
"""A compiler may round a rotation by 2e-4, and a gate here is two rotations, or has twice the angle of one."""
MAX_MODES = 2000
"""A form holds a square matrix of this size."""


class Interaction(NamedTuple):
    modes: tuple[int, int]
    angle: float
    plane: Complexes
    """Two orthonormal columns: the orbitals that the modes have become at the end of the circuit."""


@dataclass
class Form:
    misses: list[float]
    """How far each gate, and each qubit at the start, is from the way that it was read."""
    filled: Complexes
    """The orbitals of the determinant, as orthonormal columns."""
    interactions: dict[int, Interaction] = field(default_factory=dict)
    """The last comes first. In a candidate, each bears the number of its partner in the reference."""


def compare_orbitals(question: Question, budget: Budget) -> Iterator[Gap]:
    """Bound the distance between the final states. For classical bits, each qubit may end with a phase of its own."""
    bits, candidate = question.view == "bits", question.candidate
    if question.view in ("unitary", "kernel") or not question.same_observables():
        return
    if any(type(op) not in (Turn, Pair) for op in (*question.reference.ops, *candidate.ops)):
        return
    # The order of the modes is that of the reference's qubits, so its swaps must stay gates.
    reference = lower(question.circuits[0], question.columns[0], question.variables, budget, swaps=False)
    reference = reference.from_zero().with_reads(prune=bits)
    question = replace(question, reference=reference)
    ends = question.ends
    wiring = question.wirings()[0] if bits else {wire: ends[wire] for wire in question.carried()}
    if bits and {bit: wiring[wire] for bit, wire in reference.reads.items()} != candidate.reads:
        return
    modes = dict(zip(sorted(wiring), count()))
    placed = {wiring[wire]: mode for wire, mode in modes.items()}
    placed |= dict(zip(sorted(candidate.active - set(placed)), count(len(placed))))
    if not 0 < (size := len(placed)) <= MAX_MODES:
        return
    ours = _form(reference, modes, size, None, budget)
    theirs = ours and _form(candidate, placed, size, ours, budget)
    if ours and theirs and ours.filled.shape == theirs.filled.shape:
        terms = size + len(ours.interactions)
        rounding = ROUNDING * (len(reference.ops) + len(candidate.ops)) * terms * (terms + 10)
        gaps = [(1.0, miss) for miss in ours.misses + theirs.misses] + _gaps(ours, theirs, budget, phases=bits)
        bound = question.error + rounding + sum(weight * gap for weight, gap in gaps)
        yield Gap("orbitals", question.gain * bound, proof=True, rounded=all(gap <= SLIGHT for _, gap in gaps))


def _form(program: Program, modes: dict[int, int], size: int, partner: Form | None, budget: Budget) -> Form | None:
    """Read a program from its end, where wire w is mode `modes[w]`. One-qubit gates are moved to its start."""
    budget.spend(size**2 / 10)
    orbitals, modes, turns = np.eye(size, dtype=complex), dict(modes), dict.fromkeys(modes, IDENTITY)
    form = Form([], orbitals)
    waiting: dict[tuple[int, int], list[tuple[int, float]]] = {}
    for number, other in reversed(partner.interactions.items()) if partner else ():
        waiting.setdefault(other.modes, []).append((number, other.angle))
    for op in reversed(program.ops):
        if isinstance(op, Turn):
            turns[op.wires[0]] = times(turns[op.wires[0]], op.unitary)
            continue
        if not isinstance(op, Pair):
            return None
        budget.spend(100 + size / 10)
        low, high = sorted(op.wires, key=modes.__getitem__)
        pair = modes[low], modes[high]
        local = local_matrix(turns[low], turns[high])
        gate = local @ pair_matrix(op.xx, op.yy, op.zz) @ local.conj().T
        if abs(gate[0, 3]) > abs(gate[0, 0]):
            # A full exchange of two modes may have been decomposed with an X on each.
            gate, turns[low], turns[high] = gate[:, ::-1], times(FLIP, turns[low]), times(FLIP, turns[high])
        neighbours = pair[1] - pair[0] == 1
        rotation, angle, miss = _split(gate, neighbours=neighbours)
        number, wanted = len(form.interactions), angle if abs(angle) > NEGLIGIBLE else 0.0
        if partner:
            queue = waiting.get(pair, [])
            while queue and abs(queue[-1][1]) <= SLIGHT < abs(math.sin(angle)):
                queue.pop()  # rounded away
            # Routing may have merged a swap into the gate, which shows as half a turn more of interaction.
            options = [(-1, 0.0), *queue[-1:]]
            swaps = (False, True) if neighbours else (False,)
            _, swap, number, wanted = min(
                (_apart(angle + math.pi * swap, option[1]), swap, *option) for swap in swaps for option in options
            )
            if swap:
                rotation, angle, miss = _split(gate[:, SWAPPED], neighbours=True)
                modes[high], modes[low] = pair
            if wanted:
                queue.pop()
        if miss > 0.1:
            return None
        form.misses += miss, _apart(angle, wanted)
        orbitals[:, pair] = plane = orbitals[:, pair] @ rotation
        if wanted:
            form.interactions[number] = Interaction(pair, wanted, plane)
    # What is left is a product state, which must be near one of zeros and ones.
    form.misses += [math.sqrt(2) * min(abs(zero), abs(one)) for zero, one in turns.values()]
    form.filled = orbitals[:, [modes[wire] for wire, (zero, one) in turns.items() if abs(one) > abs(zero)]]
    return form


def _split(gate: Complexes, *, neighbours: bool) -> tuple[Complexes, float, float]:
    """A rotation of two modes, the angle of their interaction, and how far the gate is from those, up to a phase."""
    gate = gate * cmath.exp(-1j * cmath.phase(gate[0, 0]))
    if neighbours:
        left, _, right = np.linalg.svd(gate[1:3, 1:3])
        rotation = left @ right
    else:
        rotation = np.diag(np.exp(1j * np.angle(gate.diagonal()[1:3])))
    model = np.eye(4, dtype=complex)
    model[1:3, 1:3], model[3, 3] = rotation, cmath.exp(1j * cmath.phase(gate[3, 3]))
    return rotation, cmath.phase(model[3, 3] / np.linalg.det(rotation)), float(np.linalg.norm(gate - model))


def _apart(first: float, second: float) -> float:
    return abs(math.remainder(first - second, math.tau))


def _gaps(ours: Form, theirs: Form, budget: Budget, *, phases: bool) -> list[tuple[float, float]]:
    """Each difference between two forms, after the most that a unit of it moves the state.

    The bounds are in the principal angles t between two spaces, whose projectors P and Q are compared.

    In the Frobenius norm, |P - Q|^2 = 2 sum(sin^2 t). Two determinants overlap by prod(cos t), so they are within
    |P - Q|. Turning a plane by t1 and t2 moves the projector on "both filled" by at most t1 + t2 <= pi/2 |P - Q|,
    and an interaction by |angle| times that. Two interactions commute if each t is 0 or pi/2. The turn to get there is
    at most pi/2 sum(sin t cos t) <= 2.23 |(1 - P) Q P|, and exchanging them costs at most 2 * 2 * 2 times as much.
    """
    size, spaces = len(ours.filled), [(1.0, ours.filled, theirs.filled)]
    left = {number: other for number, other in ours.interactions.items() if number in theirs.interactions}
    gaps = [(1.0, abs(other.angle)) for number, other in ours.interactions.items() if number not in left]
    for number, interaction in theirs.interactions.items():
        budget.spend(50 + size**2 / 10 + len(left) * (1 + size / 10))
        plane = left.pop(number).plane
        spaces.append((math.pi / 2 * abs(interaction.angle), plane, interaction.plane))
        if passed := [other.plane for earlier, other in left.items() if earlier < number]:
            overlap = plane.conj().T @ (others := np.array(passed))
            tilts = np.linalg.norm((others - plane @ overlap) @ overlap.conj().swapaxes(1, 2), axis=(1, 2))
            gaps.append((18.0, float(tilts.sum())))
    budget.spend(size**3 / 100)
    shift = _phases(spaces)[:, None] if phases else 1
    return gaps + [(weight, float(np.linalg.norm(_onto(a) - _onto(shift * b)))) for weight, a, b in spaces]


def _onto(columns: Complexes) -> Complexes:
    return columns @ columns.conj().T


def _phases(spaces: Sequence[tuple[float, Complexes, Complexes]]) -> Complexes:
    """A guess at the phases that a compiler dropped before measuring. Each follows its strongest link."""
    links = np.asarray(sum(_onto(ours) * _onto(theirs).conj() for _, ours, theirs in spaces))
    angles, strength, todo = np.zeros(len(links)), np.zeros(len(links)), np.ones(len(links), dtype=bool)
    while todo.any():
        todo[mode := np.where(todo, strength, -1).argmax()] = False
        better = todo & (abs(links[:, mode]) > strength)
        strength[better], angles[better] = abs(links[better, mode]), angles[mode] + np.angle(links[better, mode])
    return np.asarray(np.exp(1j * angles))
