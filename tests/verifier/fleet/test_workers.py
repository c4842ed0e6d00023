import json
import os
import signal

import psutil
import pytest
from distributed import LocalCluster

from verifier import verify, verify_many
from verifier.fleet.workers import Failed, spread


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as started:
        yield started


@pytest.fixture(scope="module")
def fleet(demo, mixed):
    runs = [mixed / name for name in ("allow.zip", "hold", "block", "older/hold")]
    expected = [verify(run, **demo.trust) for run in runs]
    assert [verdict.decision for verdict in expected] == ["allow", "hold", "block", "hold"]
    return runs * 15, expected * 15


def killing(verdicts, victim):
    """Kills a worker once the first verdict is in, when most are still to come."""
    yield next(verdicts)
    os.kill(victim(), signal.SIGKILL)
    yield from verdicts


def test_serially(demo, fleet):
    assert list(verify_many(fleet[0][:8], **demo.trust, workers=1)) == fleet[1][:8]


def test_on_local_processes_with_one_killed(demo, fleet):
    def victim():
        return next(child.pid for child in psutil.Process().children() if "popen_loky" in " ".join(child.cmdline()))

    assert list(killing(verify_many(fleet[0], **demo.trust, workers=2), victim)) == fleet[1]


def test_on_dask_with_a_worker_killed(demo, fleet, cluster):
    verdicts = verify_many(fleet[0], **demo.trust, scheduler=cluster.scheduler_address)
    assert list(killing(verdicts, lambda: cluster.workers[0].pid)) == fleet[1]


def test_a_task_that_kills_its_worker_costs_no_other():
    results = list(spread(lambda n: os._exit(1) if n == 5 else 10 // n, range(40), workers=2))
    assert [n for n, result in enumerate(results) if isinstance(result, Failed)] == [0, 5]
    assert results[6:] == [10 // n for n in range(6, 40)]


@pytest.mark.parametrize(
    ("names", "status"),
    [
        (["allow.zip", "allow.zip"], 0),
        (["allow.zip", "hold"], 3),
        (["absent", "allow.zip"], 2),
        (["absent", "hold", "block"], 1),
    ],
)
def test_the_command_on_many_runs(cli, mixed, trust, monkeypatch, names, status):
    monkeypatch.chdir(mixed)
    result = cli("verify", *names, *trust, "--json", "--workers", 1)
    printed = [(line["run"], line["decision"]) for line in map(json.loads, result.stdout.splitlines())]
    assert printed == [(name, name.removesuffix(".zip").replace("absent", "hold")) for name in names]
    assert result.exit_code == status
    assert f"{len(names)} runs:" in cli("verify", *names, *trust, "--workers", 1).stdout


def test_relative_paths_reach_a_cluster(cli, demo, trust, cluster, monkeypatch):
    monkeypatch.chdir(demo.folder)
    latest = "--latest", "labels.commitment.json"
    assert cli("verify", "run", "run", *trust, *latest, "--scheduler", cluster.scheduler_address).exit_code == 0
