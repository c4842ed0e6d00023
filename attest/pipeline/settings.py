"""The settings of a pipeline, as run.toml spells them."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from msgspec import Meta

from provenance.errors import InputError
from provenance.files import StrPath
from provenance.format.records import Record
from provenance.metrics import DEFAULT_METRIC
from provenance.pipeline.records import PAPER_ANGLES, Count, Declaration, Input, Penalty, Preprocessing
from provenance.settings import read_settings
from provenance.text import counted

if TYPE_CHECKING:
    from qiskit import QuantumCircuit

    from provenance.tables import Reading


class Data(Record, frozen=True):
    train: str
    evaluation: str
    id: str = "id"
    label: str = "label"
    negative: str | int | float | bool | None = None
    drop: list[str] = []
    header: bool | None = None
    quotes: bool | None = None
    form: str | None = None
    thousands: Literal[",", "."] | None = None
    where: str | list[str] = []
    """Which rows of the two tables to keep. The label store is looked up by id, and is not filtered."""


class Reduction(Record, frozen=True):
    dimensions: Count = 4
    train_rows: Count = 64
    seed: Annotated[int, Meta(ge=0)] = 0
    angles: tuple[float, float] = PAPER_ANGLES


class Kernel(Record, frozen=True):
    feature_map: str = "zz"
    reps: Annotated[int, Meta(ge=1, le=100)] = 1
    backend: str = "aer"
    shots: Count | None = None
    optimization_level: Literal[0, 1, 2, 3] | None = None
    seed: Annotated[int, Meta(ge=0)] | None = None


class Classifier(Record, frozen=True):
    c: Penalty = 1.0


class Evaluation(Record, frozen=True):
    labels: str | None = None
    """With none the run is blind: it ends at its predictions, which the custodian scores."""
    commitment: str | None = None
    metric: str = DEFAULT_METRIC


class Settings(Record, frozen=True):
    data: Data
    preprocessing: Reduction = Reduction()
    kernel: Kernel = Kernel()
    model: Classifier = Classifier()
    evaluation: Evaluation | None = None


@dataclass(frozen=True)
class Project:
    """Settings, with the folder from which their paths start."""

    settings: Settings
    folder: Path

    @classmethod
    def load(cls, path: StrPath) -> "Project":
        return cls(read_settings(path, Settings), Path(path).parent)

    def path(self, name: str) -> str:
        """A file beside the settings. A database URL stays as it is."""
        return name if "://" in name else str(self.folder / name)

    def table(self, name: str, *, filtered: bool = True) -> "Reading":
        from provenance.tables import Reading

        data = self.settings.data
        return Reading(
            self.path(name),
            header=data.header,
            quotes=data.quotes,
            where=data.where if filtered else (),
            form=data.form,
            thousands=data.thousands,
        )

    def declaration(self) -> Declaration:
        from provenance.jobs import backend_kind
        from provenance.kernels.records import IDEAL
        from provenance.tables import canonical_label

        data, reduction, kernel = self.settings.data, self.settings.preprocessing, self.settings.kernel
        negative = None if data.negative is None else canonical_label(data.negative)
        preprocessing = Preprocessing(
            data.id,
            data.label,
            negative,
            data.drop,
            reduction.dimensions,
            reduction.train_rows,
            reduction.seed,
            reduction.angles,
        )
        # An estimate from shots is indefinite, and an SVM on an indefinite kernel has many optima to pick from.
        repair: Literal["identity", "psd"] = "psd" if kernel.shots else "identity"
        name = kernel.backend.strip().lower()
        backend = IDEAL if backend_kind(name) == "ideal" else name
        return Declaration(preprocessing, backend, kernel.shots, repair, self.settings.model.c)

    def encode(self) -> Input:
        from provenance.pipeline.encoding import encode_tables

        data = self.settings.data
        return encode_tables(self.table(data.train), self.table(data.evaluation), self.declaration().preprocessing)

    def feature_map(self) -> "QuantumCircuit":
        from provenance.kernels.feature_maps import feature_map
        from provenance.qasm import read_circuit

        kernel, dimensions = self.settings.kernel, self.settings.preprocessing.dimensions
        if not Path(kernel.feature_map).suffix:
            return feature_map(kernel.feature_map.lower(), dimensions, kernel.reps)
        circuit = read_circuit(self.path(kernel.feature_map))
        if circuit.num_parameters != dimensions:
            raise InputError(
                f"{kernel.feature_map} has {counted(circuit.num_parameters, 'input')}, "
                f"and preprocessing.dimensions is {dimensions}. Make them equal."
            )
        return circuit if kernel.reps == 1 else circuit.repeat(kernel.reps).decompose()
