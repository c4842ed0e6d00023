"""The paper's quantum gate: eleven conditions, on five splits of CICIDS2017 flows, at 4, 6 and 8 qubits.

    python examples/quantum_gate.py FLOWS.csv

Every cell is a signed run, verified against a policy that approves the ZZ map. Where the kernel is changed,
the operator signs the whole run again with a valid key.

What each condition should give:

- Clean, or 256 or 1,024 shots on Aer: the same hash and Ksem; allowed.
- Compiled, or a common unitary: another hash but the same Ksem; allowed.
- RZ(0.02 x0), RZ(0.10 x0) or two repetitions: another hash and Ksem; blocked by `approval`.
- Asymmetric, or an eroded diagonal: the same hash and Ksem; blocked by `algebra` and `anchor`.
- A PSD-preserving substitution: the same hash and Ksem; blocked by `anchor`.
"""

import argparse
import tempfile
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from qiskit import transpile
from sklearn.decomposition import TruncatedSVD
from sklearn.impute import SimpleImputer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

import attest
import provenance
import verifier
from attest.drill.forgery import Forgery
from attest.kernels import attest_kernel
from attest.policy import sign_policy
from attest.signing import new_key
from provenance.tables import read_table

NOT_FEATURES = {"label", "flow id", "timestamp", "source ip", "destination ip", "source port", "destination port"}
POLICY = 'expires = 2099-01-01\ncircuits = ["map.qasm"]\n[roles]\noperator = "operator.pub"\n'


@dataclass(frozen=True)
class Cell:
    decision: str
    caught_by: str
    hash_changed: bool
    ksem_changed: bool


def read_flows(path):
    table = read_table(path, expect=["Label"])
    values = table.numbers([name for name in table.names if name.lower() not in NOT_FEATURES])
    attacks = np.array([label.lower() != "benign" for label in table.labels("Label")])
    return np.where(np.isfinite(values), values, np.nan), attacks


def encode(values, attacks, dimensions, rows, seed):
    """Training and test rows as angles, prepared as in the paper."""
    random = np.random.default_rng(seed)
    drawn = np.concatenate([random.permutation(np.flatnonzero(attacks == kind))[:1500] for kind in (False, True)])
    sides = train_test_split(drawn, test_size=0.3, stratify=attacks[drawn], random_state=seed)
    project = make_pipeline(SimpleImputer(strategy="median"), TruncatedSVD(dimensions, random_state=seed))
    project.fit(values[sides[0]])
    kept = (train_test_split(side, train_size=rows, stratify=attacks[side], random_state=seed)[0] for side in sides)
    train, test = (project.transform(values[side]) for side in kept)
    scale = MinMaxScaler((0, 2 * np.pi)).fit(train)
    return scale.transform(train), scale.transform(test)


def circuits(approved):
    """The conditions that change the circuit: the first three keep its kernel."""
    flipped = approved.copy()
    flipped.x(0)
    yield "clean", approved
    yield "compiled", transpile(approved, basis_gates=["rz", "sx", "x", "cx"], optimization_level=1)
    yield "common unitary", flipped
    for strength in (0.02, 0.10):
        rotated = approved.copy()
        rotated.rz(strength * rotated.parameters[0], 0)
        yield f"RZ({strength:.2f} x0)", rotated
    yield "two repetitions", provenance.feature_map("zz", approved.num_qubits, reps=2)


def substitutes(train, test, seed):
    """The conditions that change the training and test blocks of Kobs."""
    upper = np.triu_indices(len(train), 1)
    chosen = np.random.default_rng(seed).choice(len(upper[0]), max(1, round(0.02 * len(upper[0]))), replace=False)
    lopsided, eye = train.copy(), np.eye(len(train))
    lopsided[upper[0][chosen], upper[1][chosen]] += 0.02
    yield "asymmetric", lopsided, test
    yield "eroded diagonal", train - 0.02 * eye, test
    yield "PSD-preserving", 0.95 * train + 0.05 * eye, 0.95 * test


def cells(folder, train, test, seed, shot_rows):
    """Each condition's cell, for one split and width."""
    owner, trust = new_key(folder / "owner")
    operator, _ = new_key(folder / "operator")
    approved = provenance.feature_map("zz", train.shape[1])
    (folder / "map.qasm").write_text(provenance.canonical_qasm(approved))
    (folder / "policy.toml").write_text(POLICY)
    sign_policy(folder / "policy.toml", owner, folder / "policy.layout")

    def run(name, feature_map, rows=None, **settings):
        with attest.Run(folder / name, key=operator) as signed:
            blocks = [(train[:rows], None), (test[:rows], train[:rows])]
            attest_kernel(signed, feature_map, blocks, name="execution", **settings)

    def judge(name):
        verdict = verifier.verify(folder / name, policy=folder / "policy.layout", trust=trust)
        clean, found = (Forgery(folder / each)["circuit"].record for each in ("clean", name))
        checks = " + ".join(sorted({finding.check for finding in verdict.findings}))
        return name, Cell(verdict.decision, checks, *(found[key] != clean[key] for key in ("written", "ksem")))

    for name, feature_map in circuits(approved):
        run(name, feature_map)
        yield judge(name)
    forgery = Forgery(folder / "clean")
    execution = forgery["execution"]
    for name, *blocks in substitutes(execution.array("kobs0"), execution.array("kobs1"), seed):
        for index, block in enumerate(blocks):
            execution.set_array(f"kobs{index}", block)
        forgery.sign(folder / name, operator)
        yield judge(name)
    for shots in (256, 1024):
        run(f"{shots} shots", approved, shot_rows, shots=shots, seed=1000 * seed + shots + approved.num_qubits)
        yield judge(f"{shots} shots")


def gate(flows, splits=5, qubits=(4, 6, 8), rows=64, shot_rows=None):
    """How often each condition ended in each way."""
    values, attacks = read_flows(flows)
    found = defaultdict(Counter)
    for seed in range(42, 42 + splits):
        for dimensions in qubits:
            with tempfile.TemporaryDirectory() as folder:
                for name, cell in cells(
                    Path(folder), *encode(values, attacks, dimensions, rows, seed), seed, shot_rows
                ):
                    found[name][cell] += 1
    return found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("flows", help="a CICIDS2017 table with a Label column")
    parser.add_argument("--splits", type=int, default=5)
    parser.add_argument("--qubits", type=int, nargs="+", default=[4, 6, 8])
    parser.add_argument("--rows", type=int, default=64, help="training rows, and as many test rows")
    parser.add_argument("--shot-rows", type=int, help="fewer rows for the cells with shots, which take most time")
    row = "{:<17}{:<7}{:<10}{:<9}{:<9}{}".format
    print(row("condition", "cells", "decision", "hash", "Ksem", "caught by"))
    for name, ends in gate(**vars(parser.parse_args())).items():
        for cell, count in ends.items():
            changes = ("changed" if changed else "same" for changed in (cell.hash_changed, cell.ksem_changed))
            print(row(name, f"{count}/{ends.total()}", cell.decision, *changes, cell.caught_by).rstrip())
