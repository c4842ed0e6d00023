"""Every sh and python block of a page runs, in order, in one empty folder. Links between pages resolve."""

import json
import re
import shutil
import subprocess
import sys

import pytest

from tests.support import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/*.md")])
BLOCK = re.compile(r"^```(sh|python)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
CONTINUES = re.compile(r"continue\s+from\s+\[the tutorial\]\((.*?)\)")

# One process runs a page: Python blocks share their names, as a reader's would.
RUNNER = """
import json, subprocess, sys
names = {"__name__": "__main__"}
for language, code in json.load(sys.stdin):
    print(code, file=sys.stderr, flush=True)
    if language == "python":
        exec(code, names)
    else:
        subprocess.run(["bash", "-euo", "pipefail", "-c", code], check=True)
"""


def name(page):
    return page.relative_to(ROOT).as_posix()


def blocks_of(page):
    """A page's code, after that of the tutorial from which it says that it continues."""
    text = page.read_text()
    earlier = [block for tutorial in CONTINUES.findall(text) for block in blocks_of(page.parent / tutorial)]
    return earlier + BLOCK.findall(text)


@pytest.mark.parametrize("page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=name)
def test_the_commands_of_a_page(page, tmp_path):
    blocks = json.dumps(blocks_of(page))
    for program in ("cosign", "openssl"):
        if f"{program} " in blocks and not shutil.which(program):
            pytest.skip(f"{program} is not installed")
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    done = subprocess.run([sys.executable, "-c", RUNNER], input=blocks, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-4000:]


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_resolve(page):
    text = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_manual_lists_every_page():
    index = ROOT / "docs/README.md"
    listed = {index.parent / target for target in re.findall(r"\]\((.*?)\)", index.read_text())}
    assert set(ROOT.glob("docs/**/*.md")) - listed == {index}


@pytest.mark.parametrize("job", ["jobs", "labels", "ibm"])
def test_each_job_has_a_tutorial_that_runs(job):
    tutorial = ROOT / "docs" / job / "tutorial.md"
    assert tutorial in PAGES and blocks_of(tutorial)
