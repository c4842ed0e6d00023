"""Selective disclosure, and what public files do not give away."""

import itertools
import json
import re
from base64 import b64decode

import pytest

from attest import labels
from provenance.errors import InputError
from provenance.labels.opening import Opening
from provenance.labels.salts import agree, leaf, salt, salt_key, salt_stream
from provenance.merkle import leaf_hash, merkle_root
from tests.support.labels import table
from verifier.labels import verify_proofs


def prove(desk, done, *ids):
    labels.prove(ids, done.commitment, done.opening, path := desk.path(".json"))
    return path


def test_proofs_verify_from_the_commitment_alone(desk):
    done, out = desk.commit(table("abcde")), desk.path()
    desk.cli("prove", "4", "1", "--commitment", done.commitment, "--opening", done.opening, "--out", out)
    with pytest.raises(InputError, match="no items '01'"):
        prove(desk, done, "01")
    done.opening.unlink()
    arguments = ("check-proofs", out, "--commitment", done.commitment, "--trust", desk.trust)
    assert desk.cli(*arguments).startswith("4\te\n1\tb\nALLOW")
    verdict = desk.cli(*arguments, "--json")
    assert verdict["labels"] == {"4": "e", "1": "b"} and set(verdict["claims"].values()) == {"unverified"}


@pytest.mark.parametrize(
    "change",
    [
        {"label": "a"},
        {"id": "2"},
        {"id": "1\0b", "label": ""},
        {"index": 0},
        {"index": 9},
        {"salt": "0" * 32},
        {"path": []},
    ],
)
def test_a_changed_proof_is_blocked(desk, change):
    done = desk.commit(table("abcde"))
    content = json.loads(prove(desk, done, 3, 1).read_text())
    content["proofs"][1] |= change
    verdict = verify_proofs(desk.file(json.dumps(content)), done.commitment, desk.trust)
    assert (verdict.decision, verdict.details["labels"]) == ("block", {})


def test_a_proof_holds_for_its_own_version_only(desk):
    first = desk.commit(table("ab"))
    second, proofs = desk.amend(first, table("bb")), prove(desk, first, 0)
    assert verify_proofs(proofs, first.commitment, desk.trust)
    assert not verify_proofs(proofs, second.commitment, desk.trust)
    assert not verify_proofs(proofs, first.commitment, desk.trust, latest=second.commitment)
    empty = desk.file(json.dumps(json.loads(proofs.read_text()) | {"proofs": []}))
    assert not verify_proofs(empty, first.commitment, desk.trust)


def unwrapped(paths):
    """The files as text, with whatever they hold in base64 spelt out too."""
    text = "".join(path.read_text() for path in paths)
    blobs = [b64decode(found) for found in re.findall(r'"((?:[A-Za-z0-9+/]{4}){8,}[A-Za-z0-9+/=]{4})"', text)]
    return " ".join([text, *(blob.decode() if blob.startswith(b'{"') else blob.hex() for blob in blobs)])


def test_labels_cannot_be_guessed(desk):
    """The guesser knows the ids, the classes and the format, and holds every public file and three of four proofs."""
    true = "1001"
    done = desk.commit(table(true))
    run = desk.refer(desk.run(table("1100", "prediction"), table(true), done), done)
    amended = desk.amend(done, table("1011"))
    files = [done.commitment, amended.commitment, prove(desk, done, 1, 2, 3), prove(desk, amended, 1, 2, 3)]
    public = unwrapped([*files, *(path for path in run.rglob("*") if path.is_file())])
    digests = set(re.findall(r"[0-9a-f]{64}", public))
    run_id = json.loads((run / "artifacts/reference.json").read_text())["run"]

    def guesses(secrets, salts=()):
        streams = [[salt(salt_key(secret), place) for place in range(4)] for secret in secrets]
        streams += [salt_stream(secret, 0, 4).split(",") for secret in secrets]
        found = set()
        for stream in (*streams, *([known] * 4 for known in salts)):
            for guess in map("".join, itertools.product("01", repeat=4)):
                leaves = [leaf(stream[n], str(n), guess[n]) for n in range(4)]
                if {merkle_root(each).hex() for each in (leaves, [b"".join(map(leaf_hash, leaves))])} & digests:
                    found.add(guess)
                if leaf_hash(leaves[0]).hex() in digests:
                    found.add(guess[0])
        return found

    values = [bytes(32), *map(bytes.fromhex, digests)]
    agreed = [agree(value, done.record.store, run_id) for value in values]
    assert guesses(values + agreed, ["0" * 32, *re.findall(r'"salt":"(\w+)"', public)]) == set()
    unsalted = [f"0\0{label}".encode() for label in "01"]
    assert not {leaf_hash(data).hex() for data in unsalted} & digests

    secret = Opening(done.opening, done.record).secrets[0]
    assert guesses([secret]) == {"1", true}, "with the secret, the same search succeeds"
    assert secret.hex() not in public and salt_stream(secret, 0, 1) not in public
