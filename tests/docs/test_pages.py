"""Every sh and python block of a page runs, in order, in one empty folder. Links between pages resolve."""

import json
import re
import shutil
import subprocess
import sys

import pytest

from tests.support import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
BLOCK = re.compile(r"^```(sh|python)\n(.*?)^```$", re.DOTALL | re.MULTILINE)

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


@pytest.mark.parametrize("page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=lambda page: page.stem)
def test_the_commands_of_a_page(page, tmp_path):
    blocks = json.dumps(BLOCK.findall(page.read_text()))
    for program in ("cosign", "openssl"):
        if f"{program} " in blocks and not shutil.which(program):
            pytest.skip(f"{program} is not installed")
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    done = subprocess.run([sys.executable, "-c", RUNNER], input=blocks, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-4000:]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_resolve(page):
    text = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_readme_lists_every_page():
    assert [page.name for page in ROOT.glob("docs/*.md") if page.name not in (ROOT / "README.md").read_text()] == []
