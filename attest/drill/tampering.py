"""Changing one artifact of a pipeline's run, and doing again all that descends from it.

Nothing is submitted or sampled. Where the run has shots, new counts are drawn from the old ones.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from msgspec import convert, to_builtins
from msgspec.structs import replace
from numpy.random import Generator
from numpy.typing import NDArray
from qiskit import QuantumCircuit

from attest.drill.forgery import Draft, Forgery
from attest.pipeline.training import train
from provenance.format.arrays import Array, Floats, kernel_digest
from provenance.format.records import sha256
from provenance.kernels.blocks import Rows, assemble, pair_values, post_process
from provenance.kernels.fidelity import fidelity_kernel, probe_kernel
from provenance.kernels.overlap import overlap_circuit
from provenance.pipeline import svm
from provenance.pipeline.records import Model
from provenance.qasm import canonical_qasm, load_qasm

_load = lru_cache(maxsize=8)(load_qasm)


@dataclass(frozen=True)
class Tampering:
    forgery: Forgery
    random: Generator

    @property
    def _execution(self) -> Draft:
        return self.forgery["execution"]

    @property
    def _circuit(self) -> Draft:
        return self.forgery[self._execution.record["circuit"]]

    @property
    def _jobs(self) -> list[Draft]:
        return [self.forgery[name] for name in self._execution.record["jobs"]]

    @property
    def rows(self) -> list[Rows]:
        training = self._execution.array("x0")
        return [Rows(training, None), Rows(self._execution.array("x1"), training)]

    @property
    def feature_map(self) -> QuantumCircuit:
        stage = self._circuit
        return _load(next(data for _, data in stage.shared if sha256(data) == stage.record["written"]).decode())

    def blocks(self, name: str) -> tuple[Floats, Floats]:
        """The training and test blocks of khat or kobs."""
        return self._execution.array(f"{name}0"), self._execution.array(f"{name}1")

    def ksem(self, circuit: QuantumCircuit | None = None) -> tuple[Floats, Floats]:
        circuit = self.feature_map if circuit is None else circuit
        square, cross = (fidelity_kernel(circuit, rows.x, rows.y) for rows in self.rows)
        return square, cross

    def set_features(self, features: Floats) -> None:
        """The digest of the raw table stays, as the operator would have it."""
        before = self.ksem()
        self.forgery["input"].record["batch"]["features"] = features.tolist()
        self._execution.set_array("x1", features)
        self._estimate_again(before, self.ksem())

    def set_circuit(self, circuit: QuantumCircuit, *, conceal: bool = False) -> None:
        """With `conceal` the run still names its old circuit, and only the kernel is the new one's."""
        before, text = self.ksem(), canonical_qasm(circuit)
        if not conceal:
            self._declare(text)
        self._estimate_again(before, self.ksem(_load(text)))

    def set_estimate(self, khats: Sequence[Floats]) -> None:
        rows, record = self.rows, self._execution.record
        if record["shots"]:
            shots = self._shots()
            zeros = (self._measured(khats) * shots).round()
            self._record_counts(zeros)
            khats = assemble(rows, zeros / shots)
        for index, khat in enumerate(khats):
            self._execution.set_array(f"khat{index}", khat)
        self.set_kernel([post_process(record["repair"], *pair) for pair in zip(rows, khats, strict=True)])

    def set_kernel(self, kobs: Sequence[Floats]) -> None:
        square, cross = kobs
        self._execution.set_array("kobs0", square)
        self._execution.set_array("kobs1", cross)
        encoded, model = self.forgery["input"].record, convert(self.forgery["model"].record, Model)
        if model.kernel != (anchor := kernel_digest(square)):
            # No machine is the optimum for an asymmetric matrix, so the operator makes do with its mean.
            solvable = square if np.allclose(square, square.T, 0, 1e-9) else (square + square.T) / 2
            model = replace(train(solvable, encoded["fitted"]["labels"], model.c), kernel=anchor)
            self.forgery["model"].record = to_builtins(model)
        self.forgery["predictions"].record = to_builtins(svm.predict(model, cross, encoded["batch"]["ids"]))

    def edit_prediction(self) -> None:
        said = self.forgery["predictions"].record["labels"]
        row = self.random.integers(len(said))
        said[row] = min(set(self.forgery["input"].record["fitted"]["labels"]) - {said[row]})

    def _declare(self, text: str) -> None:
        stage, written = self._circuit, _load(text)
        old = stage.record["compiled"]
        compiled = canonical_qasm(overlap_circuit(written)) if stage.record["overlap"] else text
        digests = {"written": stage.share(text), "compiled": stage.share(compiled)}
        stage.shared = list(dict.fromkeys(stage.shared))
        stage.record |= {**digests, "layout": None, "optimization_level": None}
        if (probe := probe_kernel(written)) is not None:
            stage.set_array("ksem", probe)
            stage.record["ksem"] = kernel_digest(probe)
        for draft in self.forgery.stages.values():
            for pub in draft.record["request"]["pubs"] if draft.kind in ("job", "intent") else ():
                if pub["circuit"] == old:
                    pub["circuit"] = digests["compiled"]
        for job in self._jobs:
            register, field = _load(compiled).cregs[0], _field(job)
            resized = field["bits"] != register.size
            field |= {"name": register.name, "bits": register.size}
            field["shape"][-1] = (register.size + 7) // 8
            if resized:
                job.set_array("results", np.zeros(field["shape"], np.uint8).ravel())

    def _estimate_again(self, before: Sequence[Floats], after: Sequence[Floats]) -> None:
        """Turn just enough shots to follow Ksem. Binomial counts stay binomial, and keep their own noise."""
        if not self._execution.record["shots"]:
            self.set_estimate(after)
            return
        shots = self._shots()
        zeros = (self._measured(self.blocks("khat")) * shots).round().astype(int)
        old, new = (self._measured(kernels).round(12).clip(0, 1) for kernels in (before, after))
        lost = self.random.binomial(zeros, np.divide(old - new, old, np.zeros_like(old), where=new < old))
        won = self.random.binomial(shots - zeros, np.divide(new - old, 1 - old, np.zeros_like(old), where=new > old))
        self.set_estimate(assemble(self.rows, (zeros - lost + won) / shots))

    def _measured(self, kernels: Sequence[Floats]) -> Floats:
        return np.concatenate([rows.measured(kernel) for rows, kernel in zip(self.rows, kernels, strict=True)])

    def _shots(self) -> NDArray[np.int64]:
        """For each pair of rows."""
        return np.concatenate([np.full(*_field(job)["shape"][:2]) for job in self._jobs])

    def _record_counts(self, zeros: Floats) -> None:
        values, first = pair_values(self.rows), 0
        for job in self._jobs:
            bits = job.array("results").reshape(_field(job)["shape"])
            part = slice(first, first := first + len(bits))
            for row, wanted in zip(bits, zeros[part].astype(int), strict=True):
                _set_zeros(row, wanted)
            job.set_array("results", bits.ravel())
            job.set_array("values", values[part].ravel())
            if intent := job.record.get("intent"):
                self.forgery[intent].set_array("values", values[part].ravel())


def _set_zeros(shots: Array, wanted: int) -> None:
    """Change as few shots as will do, and in proportion, since the other outcomes are tested too."""
    others = shots[shots.any(axis=1)]
    if not len(others):
        others = np.eye(1, shots.shape[1], shots.shape[1] - 1, np.uint8)
    shots[:wanted] = 0
    shots[wanted:] = others[np.linspace(0, len(others) - 1, len(shots) - wanted).round().astype(int)]


def _field(job: Draft) -> dict[str, Any]:
    """A kernel's job has one pub, with one register."""
    field: dict[str, Any] = job.record["results"][0]["fields"][0]
    return field
