import random
import re
from contextlib import suppress

from attest.drill.forgery import Forgery
from provenance.errors import QattestError
from tests.support.mutations import decisions_on_damage, forged
from verifier import verify

# What the signer says of its own machine and clock, and counts, which may move within shot noise.
FREE = re.compile(
    r"start\.versions.*|circuit\.(target|optimization_level)|evaluation\.used\.ranking|job-\d+/results"
    r"|job-\d+\.(id|times.*|(results\.0\.)?metadata.*|request\.(implementation|label|backend\.name))"
)
# A record's kind is in its link, and a default means the same when it is left out.
IMPLIED = re.compile(r"[\w-]+\.(kind|request\.backend\.calibration)|evaluation\.view\.(metric|negative)")


def test_no_damage_is_allowed(demo, tmp_path):
    """The benchmarks go on to 10,000."""
    decisions = list(decisions_on_damage(demo, tmp_path, 1000, seed=0))
    assert [touched for decision, touched in decisions if decision == "allow"] == []


def test_no_change_that_matters_survives_being_signed_again(shot_demo, tmp_path):
    rng, honest, blocked = random.Random(2), Forgery(shot_demo.run), 0
    for number in range(200):
        forgery, where = forged(shot_demo.run, rng)
        run = forgery.sign(tmp_path / str(number), shot_demo.key("operator"))
        verdict = verify(run, **shot_demo.trust)
        if verdict.decision == "hold":
            with suppress(QattestError):
                shot_demo.add_reference(run)
            verdict = verify(run, **shot_demo.trust)
        assert not [finding for finding in verdict.findings if "could not finish" in finding.message], where
        if verdict.decision == "allow" and forgery.stages != honest.stages:
            assert FREE.fullmatch(where) or IMPLIED.fullmatch(where), where
        blocked += verdict.decision == "block"
    assert blocked > 120
