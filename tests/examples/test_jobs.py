from tests.support.examples import run_example


def test_vqe(bench, capsys):
    run_example("vqe", bench.path, bench.key)
    assert f"{len(bench.jobs())} jobs; energy -1.85727, exact -1.85727" in capsys.readouterr().out
    verdict = bench.verify()
    assert verdict.decision == "allow" and "simulation" in {finding.check for finding in verdict.passed}


def test_qsvc(bench, capsys):
    run_example("qsvc", bench.path, bench.key)
    assert float(capsys.readouterr().out.split()[-1]) > 0.8
    assert sum(len(job.pubs()) for job in bench.jobs()) > 100 and bench.verify().decision == "allow"


def test_ibm_submission(bench, ibm, capsys):
    run_example("ibm_submission", bench.path, bench.key, bench.public)
    assert capsys.readouterr().out.endswith("allow\n") and len(ibm.executed) == 1
