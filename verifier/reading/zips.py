"""Reading a ZIP file so that no other tool could read it otherwise.

A ZIP file describes each entry twice: in a directory at its end, and in a header before the entry's data. Tools
differ in which they believe, and in the extra fields that they obey. So here the two must agree, every byte
must belong to a listed entry, and no extra field may change what an entry is.
"""

import os
import struct
import zipfile
import zlib
from collections.abc import Iterator
from typing import BinaryIO

from provenance.errors import EvidenceError, LimitError
from verifier.reading.litter import BLOCK

HEADER = struct.Struct("<4s2x2H4x3L2H")
END = struct.Struct("<4s4x2H2LH")
END_64 = struct.Struct("<4sQ12x4Q4s4xQ4x")
"""With the locator that follows it."""
DESCRIPTOR = b"PK\x07\x08"
ENCRYPTED, STREAMED, UTF_8 = 1, 1 << 3, 1 << 11
WIDE = 2**32 - 1
"""In place of a size or an offset that is given in 64 bits elsewhere."""
ZIP_64, UNICODE_PATH = 0x0001, 0x7075
HARMLESS = {0x0000, 0x000A, 0x4453, 0x5455, 0x5855, 0x6375, 0x7855, 0x7875, 0xA11E, 0xA220, 0xCAFE, 0xD935}
"""Extra fields for times, owners, comments and padding."""
REPACK = "Make it with `qattest pack`."


def locate(stream: BinaryIO, archive: zipfile.ZipFile) -> dict[zipfile.ZipInfo, int]:
    """Where the data of each entry starts, once all of it has been unpacked and found sound."""
    entries = sorted(archive.infolist(), key=lambda entry: entry.header_offset)
    bounds = [*(entry.header_offset for entry in entries), archive.start_dir]
    if bounds[0]:
        raise two_readings("it starts with data that its directory does not list")
    _check_end(stream, archive)
    return {entry: _locate(stream, entry, end) for entry, end in zip(entries, bounds[1:], strict=True)}


def two_readings(cause: str) -> EvidenceError:
    return EvidenceError(f"The archive is damaged, or reads differently in other tools: {cause}.")


def _check_end(stream: BinaryIO, archive: zipfile.ZipFile) -> None:
    """The records after the directory lead to that directory, whole, and to no other."""
    count, start = len(archive.infolist()), archive.start_dir
    size = sum(46 + len(_name(entry)) + len(entry.extra) + len(entry.comment) for entry in archive.infolist())
    expected = count, count, size, start
    stream.seek(start + size)
    tail = stream.read(2**17)
    sound = True
    if wide := tail.startswith(b"PK\x06\x06"):
        sound = END_64.unpack_from(tail)[1:] == (44, *expected, b"PK\x06\x07", start + size)
        tail = tail[END_64.size :]
    magic, *found, _ = END.unpack_from(tail)
    for value, true, elsewhere in zip(found, expected, (0xFFFF, 0xFFFF, WIDE, WIDE), strict=True):
        sound &= value == true or (wide and value == elsewhere)
    if not sound or magic != b"PK\x05\x06" or magic in tail[END.size :] or stream.read(1):
        raise two_readings("its last record does not describe its directory")


def _locate(stream: BinaryIO, entry: zipfile.ZipInfo, end: int) -> int:
    name = entry.orig_filename
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) or entry.flag_bits & ENCRYPTED:
        raise LimitError(f"The archive is encrypted, or compressed other than by deflate. {REPACK}")
    stream.seek(entry.header_offset)
    magic, flags, method, crc, packed, size, name_size, extra_size = HEADER.unpack(stream.read(HEADER.size))
    local_name, extra = stream.read(name_size), _extra(entry, stream.read(extra_size))
    _extra(entry, entry.extra)
    if WIDE in (packed, size):
        size, packed = struct.unpack_from("<2Q", extra.get(ZIP_64, b""))
    true = entry.CRC, entry.compress_size, entry.file_size
    # A writer that cannot go back leaves these at 0, and gives them after the data.
    sizes_agree = all(a == b or (flags & STREAMED and not a) for a, b in zip((crc, packed, size), true, strict=True))
    same_flags = not (flags ^ entry.flag_bits) & (ENCRYPTED | STREAMED | UTF_8)
    if (magic, method, local_name) != (b"PK\x03\x04", entry.compress_type, _name(entry)) or not (
        sizes_agree and same_flags
    ):
        raise two_readings(f"the header of {name!r} is not as the directory says")
    rest = end - (start := stream.tell()) - entry.compress_size
    if 0 <= rest <= 24:
        stream.seek(entry.compress_size, os.SEEK_CUR)
        if stream.read(rest) in (_descriptors(*true) if flags & STREAMED else [b""]):
            _check_data(stream, entry, start)
            return start
    raise two_readings(f"{name!r} overlaps another entry, or is followed by data that the directory does not list")


def _check_data(stream: BinaryIO, entry: zipfile.ZipInfo, start: int) -> None:
    name, crc, tail = entry.orig_filename, 0, b""
    unbounded = entry.flag_bits & STREAMED and entry.compress_type == zipfile.ZIP_STORED
    for block in unpack(stream, entry, start):
        crc = zlib.crc32(block, crc)
        if unbounded and DESCRIPTOR in (tail := tail[1 - len(DESCRIPTOR) :] + block):
            raise LimitError(
                f"The archive does not show where {name!r} ends to a tool that reads it in order. {REPACK}"
            )
    if crc != entry.CRC:
        raise _misdescribed(entry)


def unpack(stream: BinaryIO, entry: zipfile.ZipInfo, start: int) -> Iterator[bytes]:
    """An entry's data in blocks, and never more than the directory says."""
    inflater = zlib.decompressobj(-zlib.MAX_WBITS) if entry.compress_type == zipfile.ZIP_DEFLATED else None
    unread, due = entry.compress_size, entry.file_size
    stream.seek(start)
    while unread and (packed := stream.read(min(unread, BLOCK))):
        unread -= len(packed)
        block = inflater.decompress(packed, BLOCK) if inflater else packed
        while block:
            if (due := due - len(block)) < 0:
                raise _misdescribed(entry)
            yield block
            block = inflater.decompress(inflater.unconsumed_tail, BLOCK) if inflater and not inflater.eof else b""
        if inflater and inflater.eof:
            break
    if unread or due or (inflater and (inflater.unused_data or not inflater.eof)):
        raise _misdescribed(entry)


def _misdescribed(entry: zipfile.ZipInfo) -> EvidenceError:
    return two_readings(f"{entry.orig_filename!r} has another size or checksum than the directory says")


def _descriptors(crc: int, packed: int, size: int) -> Iterator[bytes]:
    for form in ("<L2Q", "<3L") if max(packed, size) <= WIDE else ("<L2Q",):
        yield (fields := struct.pack(form, crc, packed, size))
        yield DESCRIPTOR + fields


def _name(entry: zipfile.ZipInfo) -> bytes:
    return entry.orig_filename.encode("utf-8" if entry.flag_bits & UTF_8 else "cp437")


def _extra(entry: zipfile.ZipInfo, data: bytes) -> dict[int, bytes]:
    name, fields, at = entry.orig_filename, dict[int, bytes](), 0
    while at + 4 <= len(data):
        kind, size = struct.unpack_from("<2H", data, at)
        value, at = data[at + 4 : at + 4 + size], at + 4 + size
        if kind == UNICODE_PATH and not _respells(name, alias := value[5:].decode()):
            raise two_readings(f"{name!r} is also named {alias!r}")
        if fields.setdefault(kind, value) != value and kind == ZIP_64:
            raise two_readings(f"{name!r} has two sizes")
        if kind not in HARMLESS and kind not in (ZIP_64, UNICODE_PATH):
            raise LimitError(f"{name!r} in the archive has the unknown extra field {kind:#06x}. {REPACK}")
    return fields


def _respells(name: str, alias: str) -> bool:
    """A run's own paths are ASCII. Only the folder around it may have a second spelling, for another code page."""
    (top, *rest), (other, *others) = name.partition("/"), alias.partition("/")
    return alias == name or (rest == others and not (top.isascii() or other.isascii() or set(other) & set("\\:\0")))
