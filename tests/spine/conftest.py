import shutil

import pytest

from attest.demo import Demo


@pytest.fixture
def copy(demo, tmp_path):
    """A copy of the demo to change."""
    return Demo(shutil.copytree(demo.folder, tmp_path / "demo"))


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new, 1))


def failed(verdict):
    return {(finding.check, finding.decision) for finding in verdict.findings}
