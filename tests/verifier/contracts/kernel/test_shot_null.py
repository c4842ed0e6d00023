"""Noisy devices: a null signed by a reference, or the owner's acceptance of a blind region."""

import json

import pytest
from click.testing import CliRunner
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, depolarizing_error

import provenance
from attest.cli import main
from attest.drill.forgery import Forgery
from attest.kernels.shot_null import calibrate_shots
from policies.principals import load_principal
from provenance.errors import InputError
from provenance.kernels.blocks import Rows
from tests.support.jobs import found
from tests.support.kernel_frauds import claim_device, edit, set_counts, shrink
from tests.support.kernels import TRAIN, caught, interrupt_sampler
from verifier import verify

MAP = provenance.feature_map("zz", 2)
ROWS = TRAIN[:5, :2]
SETTINGS = {"feature_map": MAP, "blocks": [(ROWS, None)], "shots": 256, "backend": "fake_manila", "seed": 1}


@pytest.fixture(scope="module")
def noisy(make_run):
    return make_run(**SETTINGS)


@pytest.fixture(scope="module")
def null(noisy, keys, tmp_path_factory):
    """Made with no policy, so that each test can bring its own."""
    out = tmp_path_factory.mktemp("null") / "null.json"
    signers = [f"--signer={keys / role}.pub" for role in ("operator", "custodian")]
    arguments = [str(noisy), *signers, f"--key={keys / 'custodian.key'}", "--repeats=39", f"--out={out}", "--seed=2"]
    result = CliRunner().invoke(main, ["calibrate", "shots", *arguments])
    assert (result.exit_code, result.stdout) == (
        0,
        f"Signed 39 repeats on fake_manila. Verify with --calibration {out}\n",
    )
    return out


@pytest.fixture
def unknown(noisy, forge):
    return forge(noisy, lambda forgery: claim_device(forgery, "fake_atlantis"))


def test_a_known_device_needs_no_null(noisy, approve):
    verdict = verify(noisy, **approve(MAP))
    assert (verdict.decision, verdict.coverage.checked) == ("allow", verdict.coverage.pubs)


def test_with_no_null_an_unknown_device_holds_and_says_what_to_do(unknown, approve):
    finding = verify(unknown, **approve(MAP)).findings[0]
    assert finding.decision == "hold"
    assert "qattest calibrate shots" in finding.message
    assert 'uncalibrated = ["fake_atlantis"]' in finding.message


def test_the_owner_or_a_lone_signer_can_accept_the_blind_region(unknown, approve, keys):
    for trust in (approve(MAP, uncalibrated=["Fake_Atlantis"]), {"signer": keys / "operator.pub"}):
        verdict = verify(unknown, **trust)
        assert verdict.decision == "allow"
        assert any("No statistical claim is made of the counts from fake_atlantis" in r for r in verdict.blind_regions)


def test_accepting_it_leaves_the_exact_checks(noisy, approve, forge):
    run = forge(noisy, edit(shrink, "khat0", "kobs0"))
    assert caught(verify(run, **approve(MAP, uncalibrated=["fake_manila"]))) == {"counts": "block"}


def test_an_honest_run_fits_the_custodians_null(noisy, null, approve):
    trust = [f"--{option}={path}" for option, path in approve(MAP).items()]
    result = CliRunner().invoke(main, ["verify", str(noisy), *trust, f"--calibration={null}", "--json"])
    assert result.exit_code == 0
    assert any("fit 39 honest repeats on fake_manila" in f["message"] for f in json.loads(result.stdout)["passed"])


@pytest.mark.parametrize("accepted", [[], ["fake_manila"]])
def test_forged_counts_do_not_fit_it(noisy, null, approve, forge, accepted):
    zeros = (256 * Rows(ROWS, None).measured(Forgery(noisy)["execution"].array("khat0"))).astype(int)
    run = forge(noisy, lambda forgery: set_counts(forgery, zeros // 2, rows=[Rows(ROWS, None)]))
    found(verify(run, **approve(MAP, uncalibrated=accepted), calibration=null), "hold", "do not fit 39 honest repeats")


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"shots": 128}, "other shots"),
        ({"blocks": [(ROWS + 0.1, None)]}, "other rows"),
        ({"optimization_level": 0}, "another circuit"),
    ],
)
def test_a_null_for_another_estimate_holds(make_run, null, approve, change, reason):
    (finding,) = verify(make_run(**SETTINGS | change), **approve(MAP), calibration=[null]).findings
    assert (finding.decision, f"the calibration is for {reason}." in finding.message) == ("hold", True)


def test_a_null_for_another_device_holds(noisy, null, approve, forge):
    run = forge(noisy, lambda forgery: claim_device(forgery, "fake_lima"))
    assert "is for another device." in verify(run, **approve(MAP), calibration=null).findings[0].message


def test_a_null_counts_only_from_an_independent_reference(noisy, null, approve, keys, tmp_path):
    operator, custodian, stranger = (load_principal(keys / f"{r}.pub") for r in ("operator", "custodian", "stranger"))
    assert caught(verify(noisy, **approve(MAP, custodian=[stranger]), calibration=null)) == {"fit": "hold"}
    own = Forgery(noisy).sign(tmp_path / "run", keys / "custodian.key")
    both = {"operator": [operator, custodian]}
    assert "also signed the run" in verify(own, **approve(MAP, **both), calibration=null).findings[0].message
    assert verify(own, **approve(MAP, **both, self_attested=True), calibration=null).decision == "allow"


def test_an_edited_null_holds_and_a_missing_one_is_an_error(noisy, null, approve, tmp_path):
    bundle = json.loads(null.read_text())
    bundle["dsseEnvelope"]["payload"] = "e30="
    (edited := tmp_path / "edited.json").write_text(json.dumps(bundle))
    assert caught(verify(noisy, **approve(MAP), calibration=edited)) == {"fit": "hold"}
    with pytest.raises(provenance.QattestError, match="Cannot read"):
        verify(noisy, **approve(MAP), calibration=tmp_path / "absent.json")


def test_calibrating_again_after_a_failure_pays_for_no_job_twice(make_run, approve, keys, tmp_path, monkeypatch):
    noise = NoiseModel()
    noise.add_all_qubit_quantum_error(depolarizing_error(0.05, 2), ["cx"])
    device = AerSimulator(noise_model=noise)
    run, out = make_run(**SETTINGS | {"backend": device}), tmp_path / "null.json"
    arguments = {"run": run, "key": keys / "custodian.key", "out": out, "repeats": 19, **approve(MAP)}
    calls = interrupt_sampler(monkeypatch, at=10)
    with pytest.raises(KeyboardInterrupt):
        calibrate_shots(**arguments, backend=device)
    assert len(calibrate_shots(**arguments, backend=device).repeats) == 1
    assert len(calls) == 20
    with pytest.raises(InputError, match="already exists"):
        calibrate_shots(**arguments, backend=device)


def test_no_device_time_is_spent_on_a_null_that_cannot_count(noisy, sampled, approve, keys, tmp_path):
    out, custodian = tmp_path / "null.json", keys / "custodian.key"
    for arguments, trust, message in [
        ((noisy, keys / "operator.key", out, 19), approve(MAP), "would not count"),
        ((noisy, custodian, out, 18), approve(MAP), "at least 19"),
        ((noisy, custodian, out, 10**7), approve(MAP), "past the limit"),
        ((noisy, custodian, out, 19), approve(), "is blocked"),
        ((sampled, custodian, out, 19), approve(), "needs no calibration"),
    ]:
        with pytest.raises(InputError, match=message):
            calibrate_shots(*arguments, **trust)
    assert list(tmp_path.iterdir()) == []
