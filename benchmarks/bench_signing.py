"""Signing and verifying a chain of stages, beside stock in-toto on the same files with the same key.

qattest does more for each stage: it signs two forms, copies the files into the run, and on verifying
hashes the files again. in-toto signs one link, and compares links without reading the files.
"""

import contextlib
import datetime
import os
import sys
import tempfile
from collections.abc import Iterator
from itertools import count
from pathlib import Path

from cryptography.hazmat.primitives.serialization import load_pem_private_key
from in_toto.models.layout import Layout, Step
from in_toto.models.metadata import Envelope, Metadata
from in_toto.runlib import in_toto_run
from in_toto.verifylib import in_toto_verify
from securesystemslib.signer import CryptoSigner

import attest
import verifier
from attest.signing import new_key
from benchmarks.harness import Row, best_time, process, speedup
from policies.policy import Policy
from policies.principals import load_principal

FILE_BYTES = 4096
TARGET = 2


class Chains:
    """One chain of `size` steps, each of which uses the file of the step before, made both ways."""

    def __init__(self, folder: Path, size: int) -> None:
        self.folder, self.size, self._numbers = folder, size, count()
        (self.key, self.public), (owner, self.owner) = new_key(folder / "operator"), new_key(folder / "owner")
        self.files = [f"file{step}.bin" for step in range(size)]
        for name in self.files:
            (folder / name).write_bytes(os.urandom(FILE_BYTES))
        operator = load_principal(self.public)
        policy = Policy(expires=datetime.date(2099, 1, 1), operator=[operator])
        attest.sign_policy(policy, owner, folder / "ours.layout")

        layout = Layout(keys={operator.keyid: operator.in_toto()})
        for step, name in enumerate(self.files):
            used = [["MATCH", self.files[step - 1], "WITH", "PRODUCTS", "FROM", f"step{step - 1}"]] if step else []
            rules = {"expected_materials": [*used, ["DISALLOW", "*"]]}
            rules["expected_products"] = [["CREATE", name], ["DISALLOW", "*"]]
            layout.steps.append(Step(name=f"step{step}", pubkeys=[operator.keyid], **rules))
        envelope = Envelope.from_signable(layout)
        envelope.create_signature(stock_signer(owner))
        envelope.dump(folder / "stock.layout")

    def sign(self) -> None:
        self.run = self.folder / f"run{next(self._numbers)}"
        with attest.Run(self.run, self.key) as run:
            used: list[str] = []
            for name in self.files:
                used = [run.attest("train", files=[name], uses=used)]

    def stock_sign(self) -> None:
        self.links = self.folder / f"links{next(self._numbers)}"
        self.links.mkdir()
        options = {"signer": stock_signer(self.key), "use_dsse": True, "metadata_directory": str(self.links)}
        for step, name in enumerate(self.files):
            in_toto_run(f"step{step}", self.files[max(step - 1, 0) : step], [name], [], **options)

    def verify(self) -> None:
        assert verifier.verify(self.run, "ours.layout", self.owner).decision == "allow"

    def stock_verify(self) -> None:
        owner = load_principal(self.owner)
        in_toto_verify(Metadata.load("stock.layout"), {owner.keyid: owner.in_toto()}, str(self.links))

    def commands(self) -> tuple[list[object], list[object]]:
        programs = Path(sys.executable).parent
        ours = [programs / "qattest", "verify", self.run, "--policy", "ours.layout", "--trust", self.owner]
        stock = [programs / "in-toto-verify", "-l", "stock.layout", "--verification-keys", self.owner]
        return ours, [*stock, "--link-dir", self.links]


def stock_signer(path: Path) -> CryptoSigner:
    return CryptoSigner(load_pem_private_key(path.read_bytes(), None))


def run() -> Iterator[Row]:
    for size in (10, 1000):
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            chains = Chains(Path(folder), size)
            ours, stock = best_time(chains.sign), best_time(chains.stock_sign)
            yield speedup(f"Sign a chain of {size:,} stages", ours, "in-toto", stock, TARGET)
            ours, stock = best_time(chains.verify), best_time(chains.stock_verify)
            yield speedup(f"Verify a chain of {size:,} stages", ours, "in-toto", stock, TARGET)
            ours, stock = (min(process(command)[0] for _ in range(3)) for command in chains.commands())
            yield speedup(f"Verify a chain of {size:,} stages, whole process", ours, "in-toto-verify", stock, TARGET)
