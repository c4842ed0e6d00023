"""An archive of any files, as `qattest pack` would write it."""

import io

from verifier.reading.archives import write_archive
from verifier.reading.litter import RunFiles


def to_archive(files):
    stream = io.BytesIO()
    write_archive(RunFiles({path: len(data) for path, data in files.items()}, lambda path: [files[path]]), stream)
    return stream.getvalue()
