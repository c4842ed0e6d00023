"""The demo: three parties, one honest run, and frauds on copies of it."""

import logging
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from attest.drill.forgery import Forgery
from attest.drill.tampering import Tampering
from attest.interventions import psd_preserving_substitution
from attest.labels import commit, record_evaluation, reference
from attest.pipeline import run_pipeline
from attest.pipeline.parties import share
from attest.pipeline.settings import Project
from attest.pipeline.split import Split, split_table
from attest.policy import sign_policy
from attest.project import DIMENSIONS, create_project
from attest.run import Run
from attest.signing import new_key
from provenance.errors import DirectionsError, InputError
from provenance.files import StrPath, is_taken
from provenance.labels.items import read_items
from provenance.labels.records import View
from verifier import Verdict, verify


def breast_cancer(secret: bytes | None = None) -> Split:
    """The Wisconsin diagnostic table (Wolberg, Mangasarian, Street and Street; CC BY 4.0), from scikit-learn."""
    from sklearn.datasets import load_breast_cancer

    data = load_breast_cancer()
    columns = dict(zip(data.feature_names.tolist(), data.data.T, strict=True))
    return split_table({**columns, "label": data.target_names[data.target]}, "label", "benign", secret=secret)


@dataclass(frozen=True)
class Demo:
    folder: Path

    @classmethod
    def create(
        cls,
        folder: StrPath,
        split: Split,
        shots: int | None = None,
        dimensions: int = DIMENSIONS,
        *,
        blind: bool = False,
    ) -> "Demo":
        """Play the custodian, the owner and the operator in turn. The folder must be new or empty."""
        demo = cls(Path(folder))
        if is_taken(demo.folder):
            raise InputError(f"{folder} already exists. Give the demo a new folder.")
        try:
            demo._play(split, shots, dimensions, blind)
        except InputError as error:  # the table cannot be used, and all that the folder holds was made just now
            for path in demo.folder.glob("*"):
                shutil.rmtree(path) if path.is_dir() else path.unlink()
            if isinstance(error, DirectionsError) and error.found:  # the demo has no setting for the user to lower
                return cls.create(folder, split, shots, error.found, blind=blind)
            raise
        return demo

    def _play(self, split: Split, shots: int | None, dimensions: int, blind: bool) -> None:
        roles = {role: str(new_key(self.folder / "keys" / role)[1]) for role in ("operator", "custodian")}
        create_project(
            self.folder,
            split,
            operator=roles["operator"],
            custodian=roles["custodian"],
            shots=shots,
            dimensions=dimensions,
            demo=True,
            blind=blind,
        )
        labels = self.folder / "private" / "labels.csv"
        commit(labels, self.key("custodian"), self.folder / "labels", id=split.id, label=split.label)
        sign_policy(self.folder / "policy.toml", self.key("owner"), self.folder / "policy.layout")
        run_pipeline((self._hand_out() if blind else self.folder) / "run.toml", self.run, self.key("operator"))
        self.add_reference(self.run)

    def _hand_out(self) -> Path:
        """Give each party its folder, with the secrets that it would have made itself. Returns the operator's."""
        share(self.folder)
        opened = self.folder / "labels.commitment.json", self.folder / "labels.opening"
        for party, own in (("operator", ()), ("custodian", opened)):
            for path in (self.key(party), *own):
                shutil.copy(path, self.folder / "parties" / party)
        return self.folder / "parties" / "operator"

    @property
    def run(self) -> Path:
        return self.folder / "run"

    @property
    def trust(self) -> dict[str, Any]:
        return {"policy": self.folder / "policy.layout", "trust": self.folder / "keys" / "owner.pub"}

    def key(self, role: str) -> Path:
        return self.folder / "keys" / f"{role}.key"

    def add_reference(self, run: Path) -> None:
        """This custodian signs for frauds too, so that catching them is left to the verifier."""
        opened = self.folder / "labels.commitment.json", self.folder / "labels.opening"
        logger = logging.getLogger("qattest")
        logger.addFilter(quiet := lambda _: False)  # its warning about a fraud would seem to be about the honest run
        try:
            reference(run, *opened, self.key("custodian"), force=True, **self.trust)
        finally:
            logger.removeFilter(quiet)

    def finish(self, forgery: Forgery, last: str, out: Path, labels: dict[str, str] | None = None) -> Path:
        """Sign a forgery up to its stage `last`, then do the rest honestly, with `labels` for the store if given."""
        project, key = Project.load(self.folder / "run.toml"), self.key("operator")
        forgery.stop_after(last).sign(out, key, seal=False)
        if labels is None:
            run_pipeline(project, out, key, resume=True)
        else:
            with Run.resume(out, key, **self.trust) as run:
                store = {"id": list(labels), "label": list(labels.values())}
                record_evaluation(run, store, self.folder / "labels.commitment.json")
        self.add_reference(out)
        return out

    def labels(self, ids: list[str]) -> dict[str, str]:
        data = Project.load(self.folder / "run.toml").settings.data
        return read_items(self.folder / "private" / "labels.csv", data.id, data.label).look_up(ids)

    def frauds(self) -> Iterator[tuple[str, Verdict]]:
        """What the operator did, and the verdict. Every signature on these copies is valid."""
        for fraud in (self._swap_labels, self._replace_kernel, self._edit_prediction):
            with tempfile.TemporaryDirectory() as scratch:
                story = fraud(Forgery(self.run), Path(scratch) / "run")
                yield story, verify(Path(scratch) / "run", **self.trust)

    def _swap_labels(self, forgery: Forgery, out: Path) -> str:
        said = forgery["predictions"].record
        negative = Project.load(self.folder / "run.toml").declaration().preprocessing.negative
        labels, view = self.labels(said["ids"]), View(negative=negative)
        true = [labels[item] for item in said["ids"]]
        seen = true if view.negative is None else view.binary(true)
        # The model's mistakes come first: swapping two of them flatters it.
        rows = sorted(range(len(true)), key=lambda row: seen[row] == said["labels"][row])
        other = next(row for row in rows if seen[row] != seen[rows[0]])
        labels |= {said["ids"][rows[0]]: true[other], said["ids"][other]: true[rows[0]]}
        self.finish(forgery, "predictions", out, labels)
        return "Two labels swapped, keeping the class counts, and a result reported from them"

    def _replace_kernel(self, forgery: Forgery, out: Path) -> str:
        run = Tampering(forgery, np.random.default_rng(0))
        run.set_kernel(psd_preserving_substitution(run.blocks("kobs")))
        self.finish(forgery, "predictions", out)
        return "The kernel replaced by another valid one, and the model trained on that"

    def _edit_prediction(self, forgery: Forgery, out: Path) -> str:
        Tampering(forgery, np.random.default_rng(0)).edit_prediction()
        self.finish(forgery, "predictions", out)
        return "One prediction edited, and the result computed from it"
