"""The jobs of samplers and estimators, as far as a run shows them without the provider."""

from verifier.contracts.jobs import circuits, envelope, fit, intents, results
from verifier.core.case import Check
from verifier.core.verdict import Contract

CHECKS: tuple[tuple[Contract, Check], ...] = (
    ("circuit", circuits.circuits),
    ("execution", results.results),
    ("execution", intents.intents),
    ("execution", fit.simulation),
    ("execution", envelope.envelope),
)
