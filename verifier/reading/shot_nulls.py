"""Opening what an auditor brings on noisy devices: signed nulls, and IBM's backend properties."""

import codecs
import os
from collections.abc import Sequence

import msgspec

from policies.signers import Principal
from provenance.errors import InputError, UsageError
from provenance.files import StrPath, each_path, read_file
from provenance.format.records import decode
from provenance.kernels.records import SHOT_NULL, ShotNull
from verifier.core.signatures import Signed, open_statement
from verifier.decoded.devices import Snapshot
from verifier.reading.trust import Trust, users_input


def references(trust: Trust) -> Sequence[Principal]:
    """Whose null counts: a custodian's or the owner's, or with no policy the signer's own."""
    if not (trust.policy and trust.owner):
        return trust.operators
    retired = [each.signer for each in trust.policy.retired]  # a null has no outside time
    return [*(signer for signer in trust.policy.custodian if signer not in retired), trust.owner]


def sort_calibrations(paths: StrPath | Sequence[StrPath]) -> tuple[list[tuple[str, bytes]], list[StrPath]]:
    """The backend properties among these files, each with its device's name, and the paths of all others."""
    devices: list[tuple[str, bytes]] = []
    others: list[StrPath] = []
    for path in each_path(paths):
        with users_input():
            data = read_file(path)
        wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        data = data.decode("utf-16" if wide else "utf-8-sig", "replace").encode()
        try:
            signed = "qubits" not in msgspec.json.decode(data, type=dict[str, msgspec.Raw])
        except (msgspec.MsgspecError, RecursionError):
            signed = b'"qubits"' not in data
        if signed:
            others.append(path)
            continue
        with users_input():
            snapshot = decode(data, Snapshot, os.fspath(path))
        if not (snapshot.backend_name and "readout error" in snapshot.figures()):
            raise UsageError(
                f"{os.fspath(path)} lacks a backend_name or errors of readout. "
                "Save all of backend.properties().to_dict() as JSON."
            )
        devices.append((snapshot.backend_name, data))
    return devices, others


def open_shot_nulls(paths: StrPath | Sequence[StrPath], trust: Trust) -> list[Signed[ShotNull] | InputError]:
    """Each null that a reference signed, or why it does not count: that is no fault of the run."""
    opened: list[Signed[ShotNull] | InputError] = []
    for path in each_path(paths):
        with users_input():
            data = read_file(path)
        try:
            signed = open_statement(data, references(trust), SHOT_NULL, ShotNull, os.fspath(path))
            opened.append(Signed(signed.content.predicate, signed.signer, signed.digest))
        except InputError as error:
            opened.append(error)
    return opened
