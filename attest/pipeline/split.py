"""Splitting one labelled table into the tables of a project, so that evaluation labels stand apart."""

import csv
import io
import re
import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from attest.pipeline.pseudonyms import ids_tell, order_tells, pseudonyms
from provenance.errors import InputError
from provenance.format.arrays import Floats
from provenance.format.records import encode
from provenance.labels.items import id_names
from provenance.labels.records import Ids
from provenance.pipeline.rows import classes_of, ids_of, in_view, stratified
from provenance.tables import Source, Table, canonical_label, read_table
from provenance.tables.cells import inert
from provenance.tables.reading import reading
from provenance.tables.table import MISSING

EVALUATION_ROWS = 128
MIN_ROWS = 10
MIN_SECRET_BYTES = 32

IDENTIFIER = re.compile(
    r"(.*[ _.-])?(id|ip|port|timestamp|ts|datetime)|(?-i:.*[a-z]I[dD])"
    r"|date|(created|updated)_at|index|unnamed: \d+|\(\d+\)",
    re.IGNORECASE,
)
"""Columns that tell which row it is, or when, and so flatter a classifier."""
NUMERAL = re.compile(r"[-+\u2212(]?(\d{1,3}([\s']\d{3})+([.,]\d+)?|[\d,]*\.?\d[\d,]*)([eE][+-]?\d+)?[-)]?")
"""A number in any spelling, so that a column of those that cannot be read is an error, and not left out as text."""


@dataclass(frozen=True)
class Split:
    files: dict[str, bytes]
    """The tables and the secret, by their path in the project."""
    id: str
    label: str
    negative: str | None
    features: list[str]
    identifiers: list[str]
    text: list[str]
    """Columns of text, which are in none of the files."""
    telling: list[str]
    """Ids and identifiers that would give labels away. Such ids are replaced, and such identifiers left out."""


def split_table(
    source: Source,
    label: str,
    negative: str | None = None,
    id: Ids = None,
    *,
    drop: Sequence[str] = (),
    secret: bytes | None = None,
) -> Split:
    """Half of the rows train, a fifth (128 at most) are evaluated, and the rest are a pool for calibration.

    New ids and the split follow from `secret`, which is by default a fresh one. The columns in `drop` are in no file.
    """
    secret = secrets.token_hex(32).encode() if secret is None else secret.strip()
    if len(secret) < MIN_SECRET_BYTES:
        raise InputError(
            f"A secret of under {MIN_SECRET_BYTES} characters could be guessed, and labels with it. "
            "Give an earlier project's private/split.secret, or none."
        )
    table = read_table(source, expect=[label])
    label = table.find(label, "Name the labels with --label.")
    dropped = [table.find(name) for name in drop]
    named = [table.find(name) for name in id_names(id) or filter(table.has, ["id"])]
    labels = classes_of(table, named or None, label, None)
    if negative is not None:
        wanted = canonical_label(negative)
        negative = next((known for known in set(labels) if known.casefold() == wanted.casefold()), wanted)
    classes = in_view(table, labels, negative)
    if len(set(classes)) < 2:
        raise InputError(
            f"Every row of {table.name} has the label {labels[0][:60]!r}, and a classifier needs two classes. "
            "Name another column with --label, or add rows of another class."
        )
    if needed := [name for name in dropped if name in (*named, label)]:
        raise InputError(f"{needed[0]!r} holds the ids or the labels, so it cannot be dropped.")
    columns, values = _numeric(table, [name for name in table.names if name not in (*named, label, *dropped)])
    identifiers = [name for name in columns if IDENTIFIER.fullmatch(name)]
    if len(labels) < MIN_ROWS or len(columns) == len(identifiers):
        raise InputError(f"{table.name} needs at least {MIN_ROWS} rows, and a column of numbers beside {label}.")

    cells = _spelt(values)
    own = ids_of(table, named) if named else None
    ids = pseudonyms(secret, "id", own or cells)
    lots = pseudonyms(secret, "lot", ids)
    telling = [n for n in identifiers if order_tells(np.nan_to_num(values[:, columns.index(n)]).tolist(), labels, lots)]
    if telling:
        cells = _spelt(values[:, [name not in telling for name in columns]])
        columns, identifiers = ([name for name in names if name not in telling] for names in (columns, identifiers))
    if own and ids_tell(own, labels, lots):
        telling[:0] = named
    elif own:
        ids = own
    train, rest = _draw(sorted(range(len(ids)), key=ids.__getitem__), lots, classes, (len(ids) + 1) // 2, seed=1)
    batch, pool = _draw(rest, lots, classes, min(EVALUATION_ROWS, len(ids) // 5), seed=2)
    # Later readers get no --header, so a header of numbers needs a name that marks it as one.
    renamed = not named or (reading(source).header is not None and not table.has("id"))
    header = ["id" if renamed else "/".join(named), *columns]
    ids, labels = _as_text(ids), _as_text(labels)
    files = {
        "data/train.csv": _csv([*header, label], ([ids[r], *cells[r].split(","), labels[r]] for r in train)),
        "data/evaluation.csv": _csv(header, ([ids[r], *cells[r].split(",")] for r in batch)),
        "private/pool.csv": _csv([*header, label], ([ids[r], *cells[r].split(","), labels[r]] for r in pool)),
        "private/labels.csv": _csv([header[0], label, "source row"], ([ids[r], labels[r], str(r + 1)] for r in batch)),
        "private/split.secret": secret + b"\n",
    }
    features = [name for name in columns if name not in identifiers]
    text = [name for name in table.names if name not in (*named, label, *columns, *telling, *dropped)]
    return Split(files, header[0], label, negative, features, identifiers, text, telling)


def _numeric(table: Table, columns: list[str]) -> tuple[list[str], Floats]:
    try:
        return columns, table.numbers(columns)
    except InputError:
        numeric = [name for name in columns if _mostly_numbers(table.text(name))]
    try:
        return numeric, table.numbers(numeric)  # a typo among numbers is an error, not a reason to drop them
    except InputError as error:
        raise InputError(f"{error} To leave the column out, name it with --drop.") from None


def _mostly_numbers(cells: list[str]) -> bool:
    """Many different words among the numbers, as in a column of ticket codes, are no typos."""
    filled = [cell for cell in cells if cell.lower() not in MISSING]
    words = [cell for cell in filled if not NUMERAL.fullmatch(cell[:60])]
    return 2 * len(words) <= len(filled) and len(set(words)) <= max(3, len(filled) // 20)


def _spelt(values: Floats) -> list[str]:
    """JSON spells a row ten times as fast as repr does. It writes null for what is missing or infinite."""
    return [encode(row.tolist())[1:-1].decode().replace("null", "") for row in values]


def _draw(rows: list[int], lots: list[str], classes: list[str], size: int, seed: int) -> tuple[list[int], list[int]]:
    """Were `lots` public, the last lot that each class gave to training would bound the classes of the rest."""
    drawn = [rows[i] for i in stratified([lots[r] for r in rows], [classes[r] for r in rows], size, seed)]
    taken = set(drawn)
    return drawn, [row for row in rows if row not in taken]


def _as_text(cells: Iterable[str]) -> list[str]:
    """A spreadsheet runs no formula that follows a space, and the reader of tables trims it."""
    return [inert(cell, " ") for cell in cells]


def _csv(header: Sequence[str], rows: Iterable[Sequence[str]]) -> bytes:
    stream = io.StringIO()
    csv.writer(stream, lineterminator="\n").writerows([_as_text(header), *rows])
    return stream.getvalue().encode()
