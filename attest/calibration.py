"""Signing a calibration of the statistical audit."""

from attest.signing import KeySource, load_signer
from provenance.files import MAX_FILE_BYTES, StrPath, write_file
from provenance.format.arrays import array_digest
from provenance.format.envelope import statement
from verifier.audit import Calibration
from verifier.toolkit import PREDICATE


def sign_calibration(calibration: Calibration, key: KeySource, out: StrPath, *, force: bool = False) -> None:
    """Write the calibration, signed by the owner or a custodian."""
    bound = {"model": calibration.binding.model, "preprocessing": calibration.binding.preprocessing}
    subjects = {name: digest for name, digest in bound.items() if digest}
    subjects["reference"] = array_digest(calibration.reference.features)
    write_file(
        out, load_signer(key).bundle(statement(subjects, PREDICATE, calibration)), force=force, limit=MAX_FILE_BYTES
    )
