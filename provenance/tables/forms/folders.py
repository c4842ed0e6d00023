"""Many files as one table: shards of it, or items that are filed in a folder for each class."""

import glob
import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from urllib.parse import unquote

from provenance.errors import InputError, LimitError
from provenance.tables.engine import literal
from provenance.tables.forms.grids import from_rows
from provenance.tables.forms.packed import inner_suffix
from provenance.tables.reading import Reading
from provenance.tables.table import Table, header_key

TABLES = (".csv", ".tsv", ".parquet", ".arrow", ".feather", ".jsonl", ".ndjson", ".json")
MAX_SHARDS = 4096

_LITTER = re.compile(r"\..*|__MACOSX|Thumbs\.db|desktop\.ini", re.IGNORECASE | re.DOTALL)
_NOTES = re.compile(r"(README|LICEN[CS]E|CITATION).*|_\w+|(dataset_(infos?|dict)|state)\.json|cache-\w+\.arrow", re.I)
_SPLIT = re.compile(r"(?<![a-z])(train|test|validation|valid|val|dev)(?:ing)?(?![a-z])", re.IGNORECASE)
_NUMBERED = re.compile(r"(.*)-(\d+)-of-(\d+)(?:-[0-9a-f]+)?\.[^/]*")


def from_folder(location: str, how: Reading, expect: Sequence[str], read: Callable[[Path], Table]) -> Table | None:
    """A folder, or a pattern such as `data/test-*`. None if the pattern matches no file."""
    if not os.path.isdir(location):
        paths = [Path(path) for path in glob.glob(location, recursive=True) if os.path.isfile(path)]
        return _from_shards(location, paths, Path(), read) if paths else None
    root = Path(location)
    files = list(_walk(root))
    data = [path for path in files if not _NOTES.fullmatch(path.name)]
    if not data:
        raise InputError(f"The folder {location} holds no table and no items.")
    tables = all(inner_suffix(path) in TABLES for path in data)
    if how.form == "classes" or (how.form is None and not tables):
        return _from_classes(root, files, expect)
    parts = (part for path in data for part in path.relative_to(root).parts if "=" not in part)
    if len(splits := sorted({word.lower() for part in parts for word in _SPLIT.findall(part)})) > 1:
        raise InputError(
            f"{location} holds the splits {splits}. Give the folder of one, or a pattern in quotes that matches "
            f"its files, such as '{root / '**' / '*test*'}'."
        )
    return _from_shards(location, data, root, read)


def _walk(folder: Path, above: tuple[str, ...] = ()) -> Iterator[Path]:
    """Links are followed, as data sets are often made of them."""
    if (real := os.path.realpath(folder)) in above:
        raise InputError(f"{folder} is a link to a folder above it. Remove the link.")
    try:
        entries = [entry for entry in os.scandir(folder) if not _LITTER.fullmatch(entry.name)]
    except OSError as error:
        raise InputError(f"Cannot read {folder}: {error.strerror}.") from None
    for entry in entries:
        yield from _walk(Path(entry), (*above, real)) if entry.is_dir() else [Path(entry)]


def _natural(path: Path) -> tuple[str, str]:
    """An order in which part-9 comes before part-10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.as_posix()), path.as_posix()


def _from_classes(root: Path, files: list[Path], expect: Sequence[str]) -> Table:
    """An item's id leaves out its class, so that it gives no label away and a moved file is a changed label."""
    rows = []
    for path in sorted((path.relative_to(root) for path in files), key=_natural):
        label, *below = path.parts
        if below:
            rows.append(("/".join(below), label, path.stem, path.as_posix()))
        elif not _NOTES.fullmatch(label):
            raise InputError(
                f"{root} is neither a folder of tables nor one with a folder for each class, as it holds "
                f"{label[:60]!r}. Give one file, or a pattern in quotes such as '{root / '*.parquet'}'."
            )
    splits = sorted({label for _, label, _, _ in rows if _SPLIT.fullmatch(label)})
    # A class may well be called train, but not beside one called test, or with folders of its own.
    if splits[1:] or (splits and all("/" in item for item, label, _, _ in rows if label in splits)):
        raise InputError(f"{root} holds the splits {splits}, not classes. Give the folder of one.")
    if "path" not in map(header_key, expect):
        filed: dict[str, str] = {}
        for item, _, _, whole in rows:
            if filed.setdefault(item, whole) != whole:
                raise InputError(
                    f"{root} has {filed[item]!r} and {whole!r}, so a file's name is no id. Rename them, or give "
                    "--id path, with which each id shows its label."
                )
    return from_rows(str(root), ["id", "label", "stem", "path"], rows)


def _from_shards(name: str, paths: list[Path], root: Path, read: Callable[[Path], Table]) -> Table:
    """Columns are matched by name. A folder such as `split=test` gives a column to the files in it."""
    if len(paths) > MAX_SHARDS:
        raise LimitError(
            f"{name} has more than the limit of {MAX_SHARDS:,} shards. If each file is an item, give --form classes."
        )
    paths = sorted(paths, key=_natural)
    _check_complete(paths)
    shards = list(map(read, paths))
    columns = []
    for path, shard in zip(paths, shards, strict=True):
        folders = (part.partition("=") for part in path.parent.parts[len(root.parts) :])
        given = {key: literal(unquote(value)) for key, equals, value in folders if equals and not shard.has(key)}
        columns.append({column: f"c{at}" for at, column in enumerate(shard.names)} | given)
    header = list(columns[0])
    keys = list(map(header_key, header))
    narrow = [{header_key(shard.names[at]) for at in shard.float32} for shard in shards]
    scans, doubts = [], dict[int, str]()
    for shard, cells, mine in zip(shards, columns, narrow, strict=True):
        by_key = {header_key(column): cell for column, cell in cells.items()}
        if odd := sorted(by_key.keys() ^ set(keys)) or sorted(mine ^ narrow[0]):
            raise InputError(
                f"{shard.name} and {shards[0].name} are not shards of one table: they differ in the column "
                f"{odd[0][:40]!r}. Give a pattern in quotes or, for a folder for each class, --form classes."
            )
        ordered = [cells.get(column, by_key[key]) for column, key in zip(header, keys, strict=True)]
        doubts |= {ordered.index(f"c{at}"): doubt for at, doubt in shard.doubts.items()}
        scans.append(f"SELECT {', '.join(f'{cell} AS c{at}' for at, cell in enumerate(ordered))} FROM {shard.rows}")
    while scans[1:]:  # in pairs, as a long chain would be too deep for the parser
        scans = [" UNION ALL ".join(f"({scan})" for scan in scans[at : at + 2]) for at in range(0, len(scans), 2)]
    table = Table(name, header, scans[0], ordered=all(shard.ordered for shard in shards))
    table.made_from, table.doubts, table.unread = shards, doubts, shards[0].unread
    table.float32 = {at for at, key in enumerate(keys) if key in narrow[0]}
    table.semicolons = any(shard.semicolons for shard in shards)
    table.header_assumed = any(shard.header_assumed for shard in shards)
    return table


def _check_complete(paths: list[Path]) -> None:
    """Names such as test-00001-of-00004 say how many shards there are."""
    found = [match for path in paths if (match := _NUMBERED.fullmatch(path.as_posix()))]
    for stem, total in sorted({(match[1], int(match[3])) for match in found}):
        count = len({int(match[2]) for match in found if (match[1], int(match[3])) == (stem, total)})
        if count != total:
            raise InputError(f"The names of {stem}-* promise {total:,} shards, but there are {count:,}. Fetch all.")
