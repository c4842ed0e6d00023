from tests.support.examples import run_example


def test_own_model(bench, capsys):
    run_example("own_model", bench.path, bench.key)
    assert float(capsys.readouterr().out.split()[-1]) > 0.8
    verdict = bench.verify()
    assert verdict.decision == "allow" and verdict.results[0].evidence == ("recomputed",)
