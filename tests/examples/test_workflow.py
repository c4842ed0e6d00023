import os
import subprocess

import yaml

from tests.support import ROOT
from tests.support.standins import ISSUER, Services

EXAMPLES = ROOT / "examples"
WORKFLOW = "https://github.example.org/lab/vqe/.github/workflows/attest.yml@refs/heads/main"


def test_the_example_workflow_signs_keylessly_and_verifies(tmp_path):
    jobs = yaml.safe_load((EXAMPLES / "workflow.yml").read_text())["jobs"]
    script = "\n".join(step["run"] for job in jobs.values() for step in job["steps"] if "name" in step)
    assert script.count(" keyless\n") == 1
    (tmp_path / "examples").symlink_to(EXAMPLES)
    (tmp_path / "summary").touch()
    (tmp_path / "sigstore").mkdir()
    with Services(tmp_path / "sigstore", 1) as services:
        runner = {
            **{name: os.environ[name] for name in ("PATH", "PYTHONPATH", "OMP_NUM_THREADS")},
            "HOME": str(tmp_path),
            "GITHUB_ACTIONS": "true",
            "GITHUB_STEP_SUMMARY": "summary",
            "ACTIONS_ID_TOKEN_REQUEST_TOKEN": "job",
            "ACTIONS_ID_TOKEN_REQUEST_URL": f"{services.url}/actions?workflow={WORKFLOW}",
            "SIGNER": f"identity={WORKFLOW},issuer={ISSUER},root={services.config}",
        }
        local = script.replace(" keyless\n", f" keyless:config={services.config}\n")
        subprocess.run(["bash", "-ec", local], cwd=tmp_path, env=runner, check=True)
    assert "1 allow, 0 hold, 0 block" in (tmp_path / "summary").read_text()
    assert 'failures="0"' in (tmp_path / "junit.xml").read_text()
