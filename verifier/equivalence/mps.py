"""A matrix product state: exact at any width for as long as there is little entanglement."""

from collections.abc import Mapping, Sequence

import numpy as np

from provenance.circuits.gates import Complexes
from provenance.errors import UndecidedError
from provenance.format.arrays import Floats
from verifier.equivalence.budget import Budget
from verifier.equivalence.merging import SWAPPED
from verifier.equivalence.polynomials import evaluate
from verifier.equivalence.program import Op, Pair, Spin, Turn, pair_matrix, turn_matrix

MAX_BOND = 128
MAX_AMPLITUDES = 2**23
CUT = 1e-11
SWEEPS = 4
SWAP = np.eye(4, dtype=complex)[SWAPPED]


class Chain:
    """One tensor (left, qubit, right) for each wire. All are isometries towards the centre."""

    def __init__(self, order: Sequence[int], inputs: Mapping[int, Floats], budget: Budget) -> None:
        budget.spend(10 * len(order))
        self.order = list(order)
        self.error = 0.0
        """The norms of all that was cut off."""
        self._site = {wire: site for site, wire in enumerate(order)}
        self._tensors = [
            np.array([np.cos(theta / 2), np.exp(1j * phi) * np.sin(theta / 2)]).reshape(1, 2, 1)
            for theta, phi in (inputs.get(wire, (0.0, 0.0)) for wire in order)
        ]
        self._centre, self._size, self._budget = 0, 2 * len(order), budget

    def run(self, ops: Sequence[Op], row: Floats) -> "Chain":
        last: tuple[int, ...] = ()
        for op in ops:
            if isinstance(op, Pair):
                # A wire that meets many others in turn is the one to move.
                mover, other = op.wires[::-1] if op.wires[1] in last else op.wires
                while abs(distance := self._site[other] - self._site[mover]) > 1:
                    self._swap(self._site[mover] - (distance < 0))
                self._two(min(self._site[mover], self._site[other]), pair_matrix(op.xx, op.yy, op.zz))
                last = op.wires
                continue
            if isinstance(op, Spin):
                if not np.isfinite(angle := op.sign * evaluate(op.angle.tree, row[None])[0]):
                    raise UndecidedError("an angle is not a finite number on some row")
                op = Turn(op.wires, (np.exp(-0.5j * angle), 0j))
            assert isinstance(op, Turn)
            site = self._site[op.wires[0]]
            self._budget.spend(10 + self._tensors[site].size / 50)
            self._tensors[site] = turn_matrix(op.unitary) @ self._tensors[site]
        return self

    def arrange(self, order: Sequence[int]) -> None:
        for site, wire in enumerate(order):
            while self._site[wire] > site:
                self._swap(self._site[wire] - 1)

    def overlap(self, other: "Chain", operators: Mapping[int, Complexes] | None = None) -> complex:
        """With a chain of the same length, site by site, after one-qubit operators on that one's wires."""
        joined = np.ones((1, 1), complex)
        for wire, ours, theirs in zip(other.order, self._tensors, other._tensors, strict=True):
            joined = self._extend(joined, ours, operators[wire] @ theirs if operators and wire in operators else theirs)
        return complex(joined[0, 0])

    def align_phases(self, other: "Chain") -> None:
        """Turn each wire about Z, which no measurement sees, to where this chain is nearest the other."""
        for _ in range(SWEEPS):
            rights = [joined := np.ones((1, 1), complex)]
            for ours, theirs in zip(other._tensors[:0:-1], self._tensors[:0:-1], strict=True):
                rights.append(self._extend(rights[-1], ours.T, theirs.T))
            for ours, theirs, right in zip(other._tensors, self._tensors, rights[::-1], strict=False):
                zero, one = (self._extend(joined, ours[:, [bit]], theirs[:, [bit]]) for bit in (0, 1))
                phase = np.exp(1j * (np.angle((zero * right).sum()) - np.angle((one * right).sum())))
                theirs[:, 1] *= phase
                joined = zero + phase * one

    def marginal(self, site: int, length: int) -> Floats:
        """The probabilities of the wires on a run of sites, with one axis for each."""
        self._move(site)
        self._budget.spend(30 + 2**length * self._tensors[site].size ** 1.5 / 1000)
        block = self._tensors[site]
        for tensor in self._tensors[site + 1 : site + length]:
            block = np.tensordot(block, tensor, 1)
        chances: Floats = np.square(np.abs(block)).sum(axis=(0, -1))
        return chances

    def _extend(self, joined: Complexes, bra: Complexes, ket: Complexes) -> Complexes:
        self._budget.spend(10 + max(bra.size, ket.size) ** 1.5 / 1000)
        half = (joined @ ket.reshape(len(ket), -1)).reshape(-1, ket.shape[2])
        return bra.reshape(-1, bra.shape[2]).conj().T @ half

    def _swap(self, site: int) -> None:
        self._two(site, SWAP)
        first, second = self.order[site + 1], self.order[site]
        self.order[site : site + 2] = first, second
        self._site[first], self._site[second] = site, site + 1

    def _two(self, site: int, matrix: Complexes) -> None:
        leftward = self._centre > site
        self._move(site + leftward)
        first, second = self._tensors[site : site + 2]
        left, right = len(first), second.shape[2]
        self._budget.spend(50 + left * right * (1 + min(left, right) / 50))
        block = matrix @ (first.reshape(2 * left, -1) @ second.reshape(-1, 2 * right)).reshape(left, 4, right)
        u, values, v = np.linalg.svd(block.reshape(2 * left, 2 * right), full_matrices=False)
        bond = int(np.count_nonzero(values > CUT))
        self._size += 2 * bond * (left + right) - first.size - second.size
        if bond > MAX_BOND or self._size > MAX_AMPLITUDES:
            raise UndecidedError("the states are too entangled to follow")
        self.error += sum(values[bond:].tolist()) + 1e-15
        u, values, v = u[:, :bond], values[:bond], v[:bond]
        u, v = (u * values, v) if leftward else (u, values[:, None] * v)
        self._tensors[site : site + 2] = u.reshape(left, 2, bond), v.reshape(bond, 2, right)
        self._centre = site + (not leftward)

    def _move(self, target: int) -> None:
        tensors = self._tensors
        while (site := self._centre) != target:
            tensor = tensors[site]
            self._budget.spend(40 + tensor.size**1.5 / 500)
            if site < target:
                q, r = np.linalg.qr(tensor.reshape(-1, tensor.shape[2]))
                tensors[site] = q.reshape(len(tensor), 2, -1)
                tensors[site + 1] = (r @ tensors[site + 1].reshape(r.shape[1], -1)).reshape(len(r), 2, -1)
            else:
                q, r = np.linalg.qr(tensor.reshape(len(tensor), -1).T)
                tensors[site], tensors[site - 1] = q.T.reshape(-1, 2, tensor.shape[2]), tensors[site - 1] @ r.T
            self._centre += 1 if site < target else -1
