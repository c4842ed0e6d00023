from examples import ibm_submission, qsvc, vqe


def test_vqe(bench, capsys):
    vqe.main(bench.path, bench.key)
    assert f"{len(bench.jobs())} jobs; energy -1.85727, exact -1.85727" in capsys.readouterr().out
    verdict = bench.verify()
    assert verdict.decision == "allow" and "simulation" in {finding.check for finding in verdict.passed}


def test_qsvc(bench, capsys):
    qsvc.main(bench.path, bench.key)
    assert float(capsys.readouterr().out.split()[-1]) > 0.8
    assert sum(len(job.pubs()) for job in bench.jobs()) > 100 and bench.verify().decision == "allow"


def test_ibm_submission(bench, ibm, capsys):
    ibm_submission.main(bench.path, bench.key, bench.public)
    assert capsys.readouterr().out.endswith("allow\n") and len(ibm.executed) == 1
