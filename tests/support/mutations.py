"""Seeded damage to a run: by someone with no key, and by an operator who signs it again."""

import base64
import copy
import json
import random
import shutil
from contextlib import contextmanager

import numpy as np

from attest.drill.forgery import Forgery
from verifier import verify

ODD = (None, True, -1, 0, 2**63, 1e308, "", "x", "\0", "../x", "<b>", "0" * 64, [], [[]], {}, {"kind": "seal"})


def places(value, path=()):
    """Every field, and the first and last entry of every list."""
    yield path
    keys = value if isinstance(value, dict) else {0, len(value) - 1} if value and isinstance(value, list) else ()
    for key in sorted(keys):
        yield from places(value[key], (*path, key))


def mutate_json(document, rng):
    """Changes one place, and returns its path; None if that changed nothing."""
    before = json.dumps(document)
    *parents, last = path = rng.choice(list(places(document))[1:])
    holder = document
    for key in parents:
        holder = holder[key]
    value, choice = holder[last], rng.random()
    if choice < 0.15:
        del holder[last]
    elif choice < 0.5:
        holder[last] = copy.deepcopy(rng.choice(ODD))
    elif isinstance(value, bool):
        holder[last] = not value
    elif isinstance(value, int | float):
        holder[last] = value + rng.choice([1, -1] if isinstance(value, int) else [1e-4, -0.5])
    elif isinstance(value, str):
        holder[last] = rng.choice([value[:-1] + "1", value[:-1] + "0", value.upper(), value + " "])
    elif isinstance(value, list):
        holder[last] = rng.choice([value[::-1], value[1:], value + value[:1]])
    else:
        holder[last] = {**(value or {}), "extra": 1}
    return path if json.dumps(document) != before else None


def mutate_bytes(data, rng):
    at = rng.randrange(len(data))
    flipped = bytes([data[at] ^ 1 << rng.randrange(8)])
    tails = (flipped + data[at + 1 :], b"", data[at + 1 :], rng.randbytes(3) + data[at:], data[at // 2 :] + b" ")
    return data[:at] + rng.choice(tails)


def _inside(data, rng):
    """Well-formed JSON in the signer's own spelling, with a change in the wrapper or under the signature."""
    document = json.loads(data)
    envelope = document.get("dsseEnvelope", document)
    if "payload" in envelope and rng.random() < 0.7:
        mutate_json(payload := json.loads(base64.b64decode(envelope["payload"])), rng)
        envelope["payload"] = base64.b64encode(json.dumps(payload, separators=(",", ":")).encode()).decode()
    else:
        mutate_json(document, rng)
    return json.dumps(document, separators=(",", ":")).encode()


@contextmanager
def damaged(files, rng):
    """Changes, drops, swaps or copies one of `files`, a run's bytes by their Path, until the block ends."""
    changes = {}
    while all(files.get(path) == data for path, data in changes.items()):
        path, other = rng.sample(list(files), 2)
        kind = rng.choice(["bytes"] * 4 + ["inside"] * 4 + ["drop", "swap", "copy"])
        if kind == "inside" and path.suffix in (".json", ".link"):
            changes = {path: _inside(files[path], rng)}
        elif kind in ("drop", "swap"):
            changes = {path: None} if kind == "drop" else {path: files[other], other: files[path]}
        elif kind == "copy":
            changes = {path.with_name(rng.choice([f"{path.name}~", f"x{path.name}", other.name])): files[path]}
        else:
            changes = {path: mutate_bytes(files[path], rng)}
    _write(changes)
    yield sorted(path.name for path in changes)
    _write({path: files.get(path) for path in changes})


def _write(contents):
    for path, data in contents.items():
        path.unlink() if data is None else path.write_bytes(data)


def forged(run, rng):
    """A forgery with one change in a record or an array, and where that change is."""
    while True:
        forgery = Forgery(run)
        name = rng.choice(list(forgery.stages))
        draft = forgery[name]
        if draft.files and rng.random() < 0.3:
            file = rng.choice(sorted(draft.files)).removesuffix(".npy")
            array = draft.array(file)
            nudged = array.copy()
            nudged.flat[rng.randrange(array.size)] += 1 if array.dtype.kind != "f" else 1e-4
            odd = (array[1:], array[..., None], array[:0], array.astype(np.int16), np.float64(1), array * 1e300)
            draft.set_array(file, rng.choice([nudged, rng.choice(odd)]))
            return forgery, f"{name}/{file}"
        if path := mutate_json(draft.record, rng):
            return forgery, ".".join([name, *map(str, path)])


def decisions_on_damage(demo, folder, count, seed):
    """The decision on each of `count` damaged copies of the demo's run, with the files that were touched."""
    run, rng = shutil.copytree(demo.run, folder / "damaged"), random.Random(seed)
    files = {path: path.read_bytes() for path in sorted(run.rglob("*")) if path.is_file()}
    del files[run / ".gitattributes"]  # no evidence, so a run may lose it
    for _ in range(count):
        with damaged(files, rng) as touched:
            decision = verify(run, **demo.trust).decision
        yield decision, touched
    assert verify(run, **demo.trust).decision == "allow"
