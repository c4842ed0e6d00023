import pytest

from tests.support.examples import run_example
from tests.support.results import from_trial, recomputed


@pytest.mark.parametrize(
    ("name", "low", "high"),
    [("vqe", -1.85728, -1.85726), ("qaoa", -4, -4), ("chsh", 2.7, 2.95), ("kicked_ising", 0.1, 1), ("sqd", -3.669, -2)],
)
def test_a_result_is_recomputed_under_the_policy_that_init_writes(bench, cli, name, low, high):
    run_example(name, bench.path, bench.key)
    assert low <= recomputed(bench.verify(**from_trial(bench, cli))).value <= high


def test_qsvc(bench, capsys):
    run_example("qsvc", bench.path, bench.key)
    assert float(capsys.readouterr().out.split()[-1]) > 0.8
    assert sum(len(job.pubs()) for job in bench.jobs()) > 100 and bench.verify().decision == "allow"


def test_ibm_submission(bench, ibm, capsys):
    run_example("ibm_submission", bench.path, bench.key, bench.public)
    assert capsys.readouterr().out.endswith("allow\n") and len(ibm.executed) == 1
