"""Mitigated values follow from the raw bits in the run, with no network, and those bits must fit the device."""

import json

import numpy as np
import pytest
import qiskit_ibm_runtime as client
from ibm_quantum_schemas.common import CompressedTensorModel
from qiskit import QuantumCircuit
from qiskit.quantum_info import SparsePauliOp

from provenance.jobs.objects import pack_result
from tests.support.jobs import Bench, blind, edit_json, found
from verifier.providers.ibm.compare import same_pub
from verifier.providers.ibm.results import decode_result

JOB = "job-000001"
SHOTS = {"default_shots": 512, "twirling": {"num_randomizations": 4}}
ZNE = {"resilience": {"zne_mitigation": True, "zne": {"noise_factors": (1, 9), "extrapolator": "linear"}}}


@pytest.fixture(scope="module", params=[SHOTS, SHOTS | ZNE], ids=["readout", "extrapolated"])
def made(request, tmp_path_factory, keys, stand_in, backend):
    bench, circuit = Bench(tmp_path_factory.mktemp("mitigated"), keys), QuantumCircuit(2)
    circuit.ry(1.0, 0)
    circuit.cx(0, 1)
    with bench.run() as run:
        isa = run.transpile(circuit, backend, initial_layout=[1, 2])
        pub = isa, [SparsePauliOp(each).apply_layout(isa.layout) for each in ("ZZ", "IZ")]
        run.wrap(client.EstimatorV2(backend, request.param)).run([pub])
    return bench


def rederived(bench, change):
    """The operator's best: the response is changed, and the result computed from it by the client's own code."""

    def forge(forgery):
        edit_json(forgery[JOB], "response.json", change)
        forgery[JOB].files["results.npy"] = pack_result(decode_result("executor", forgery[JOB].files["response.json"]))[
            1
        ]

    return bench.verify(bench.forge(forge))


def flipping(item, share):
    def change(response):
        results = response["data"][item]["results"]
        bits = CompressedTensorModel(**results["_meas"]).to_numpy()
        flips = np.random.default_rng(1).random(bits.shape) < share
        results["_meas"] = json.loads(CompressedTensorModel.from_numpy(bits ^ flips).model_dump_json())

    return change


def test_honest_values_are_plausible_offline(made):
    verdict = made.verify()
    assert verdict.decision == "allow" and verdict.coverage.checked == 1, verdict
    assert any("derived again from raw bits" in finding.message for finding in verdict.passed)


def test_a_value_that_the_bits_do_not_give_blocks(made):
    def improve(forgery):
        stored = forgery[JOB].array("results")
        stored[8:16].view(float)[0] += 1e-3
        forgery[JOB].set_array("results", stored)

    found(made.verify(made.forge(improve)), "block", "does not follow from its raw bits")


def test_bits_evaluated_for_another_observable_block(made):
    def scale(response):
        (observable := response["passthrough_data"]["qiskit_mitigation"][0]["observables"][1]).update(
            dict.fromkeys(observable, 1.01)
        )

    found(rederived(made, scale), "block", "other observables")


def test_junk_bits_hold(made):
    found(rederived(made, flipping(0, 0.5)), "hold", "do not fit their circuit")


def test_a_forged_readout_calibration_buys_no_coverage(made):
    verdict = rederived(made, flipping(-1, 0.2))
    assert verdict.coverage.checked == 0 and blind(verdict, "past the ideal one")


def test_a_fit_that_diverged_may_differ_between_machines_and_no_other():
    """The figures are of one exponential fit to a value near zero, with and without AVX2."""

    def pub(diverged=5.188, error=5.2e6, linear=0.00708, chosen=0.00708):
        curves = {"evs_extrapolated": [[diverged], [linear]], "stds_extrapolated": [[error], [0.0029]]}
        fields = {"evs": chosen, "stds": 0.0029, "evs_noise_factors": [0.005, 0, -0.009], **curves}
        return {name: np.array(value) for name, value in fields.items()}

    assert same_pub(pub(), pub(5.085, 4.9e6, linear=0.00708 + 9e-8))
    assert not same_pub(pub(), pub(linear=0.00709)) and not same_pub(pub(), pub(chosen=0.00709))
    assert not same_pub(pub(error=0.1), pub(5.085, 4.9e6))


def test_a_value_that_overshoots_at_ibm_is_fetched(bench, ibm, backend, service):
    circuit = QuantumCircuit(1)
    circuit.ry(1.0, 0)
    with bench.run() as run:
        isa = run.transpile(circuit, backend)

        def overcorrected(serve):
            code, body = serve()
            flipping(-1, 0.2)(response := json.loads(body))
            ibm.results[next(iter(ibm.results))] = json.dumps(response).encode()
            return code, response

        ibm.fail("GET /jobs/.*/results", overcorrected)
        estimator = client.EstimatorV2(backend, SHOTS | {"default_shots": 8192})  # so that the band is narrow
        run.wrap(estimator).run([(isa, SparsePauliOp("Z").apply_layout(isa.layout))])
    offline, online = bench.verify(), bench.verify(service=service)
    assert (offline.decision, offline.coverage.checked) == ("allow", 0) and blind(offline, "past the ideal one")
    assert (online.decision, online.coverage.checked) == ("allow", 1)
