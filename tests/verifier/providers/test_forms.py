"""Every form in which IBM keeps a job is imported, from the service or a download, and agrees when fetched."""

import json
import zipfile

import numpy as np
import pytest
from click.testing import CliRunner
from qiskit import QuantumCircuit
from qiskit_ibm_runtime import QuantumProgram
from qiskit_ibm_runtime.options_models import ExecutorOptions

from attest.cli import main
from attest.ibm import import_job
from tests.support.jobs import found
from verifier.providers.ibm import client, wire

TEXT = 'OPENQASM 3.0; include "stdgates.inc"; bit[9] c; x $0; c[0] = measure $0; c[8] = measure $1;'
NOTES = {"post_processor": {"context": "sampler_v2", "version": "v1"}}
COUNTS = {"000000001": 3}


def hold(ibm, program, params, result):
    job = {"id": "old1", "backend": "ibm_fez", "program": {"id": program}, "state": {"status": "Completed"}}
    ibm.jobs["old1"], ibm.results["old1"] = job | {"tags": [], "params": params}, json.dumps(result).encode()


def executor(schema, notes):
    circuit = QuantumCircuit(2)
    circuit.x(0)
    circuit.add_register(*QuantumCircuit(0, 9).cregs)
    circuit.measure([0, 1], [0, 8])
    program = QuantumProgram(3, passthrough_data=notes)
    program.append_circuit_item(circuit)
    params = client.params_models[schema].encoder(program, ExecutorOptions()).model_dump(mode="json")
    model = client.result_models[schema][1]
    from ibm_quantum_schemas.common import CompressedTensorModel, TensorModel

    bits = np.tile(np.arange(9) == 0, (3, 1))
    tensor = (TensorModel if schema in client.UNCOMPRESSED else CompressedTensorModel).from_numpy(bits)
    item = {"results": {"c": tensor}, "metadata": None if schema == "v0.1" else {}}
    return params, model(data=[item], metadata={"chunk_timing": []}, passthrough_data=notes).model_dump(mode="json")


def imported(bench, service):
    with bench.run() as run:
        import_job(run, "old1", service)
    verdict = bench.verify(service=service)
    assert verdict.decision == "allow" and bench.fetched(service) == 1, verdict.findings
    return bench.jobs()[0]


@pytest.mark.parametrize("notes", [NOTES, None], ids=["first clients", "bare"])
@pytest.mark.parametrize("schema", client.params_models)
def test_every_executor_schema(bench, ibm, service, schema, notes):
    hold(ibm, "executor", *executor(schema, notes))
    assert imported(bench, service).result()[0].data.c.get_counts() == COUNTS
    ibm.job["params"]["quantum_program"]["shots"] = 4
    found(bench.verify(service=service), "block", "4 shots at IBM")
    ibm.job["params"]["schema_version"] = "v9.0"
    found(bench.verify(service=service), "hold", "schema v9.0")


def test_composers_text_and_result_with_no_role(bench, ibm, service):
    params, result = executor("v2.0", NOTES)
    params["quantum_program"]["circuits"] = {"data": [TEXT]}
    hold(ibm, "executor", params, result)
    assert result["semantic_role"] is None and imported(bench, service).result()[0].data.c.get_counts() == COUNTS
    params["quantum_program"]["circuits"] = {"data": [TEXT.replace("x $0", "sx $0")]}
    found(bench.verify(service=service), "block", "another circuit at IBM")


@pytest.mark.parametrize("values", [[[1, 2], [3, 4]], {"a": [1, 3], "b": [2, 4]}])
def test_text_with_inputs_and_hex_samples(bench, ibm, service, values):
    text = TEXT.replace("bit[9]", "input float b; input float a; rz(a) $0; rx(b) $1; bit[9]")
    samples = {"c": {"samples": [["0x1", "0x101"], ["0x100", "0x0"]], "num_bits": 9}}
    hold(ibm, "sampler", {"pubs": [[text, values, 2]]}, {"results": [{"data": samples}]})
    job = imported(bench, service)
    assert job.pubs()[0].parameter_values.as_array().tolist() == [[2, 1], [4, 3]]
    assert job.result()[0].data.c.get_bitstrings() == ["000000001", "100000001", "100000000", "000000000"]


def test_an_estimator_over_rest(bench, ibm, service):
    pub = ['OPENQASM 3.0; include "stdgates.inc"; x $0;', "Z"]
    hold(ibm, "estimator", {"pubs": [pub]}, {"results": [{"data": {"evs": -0.98, "stds": 0.01}}]})
    assert imported(bench, service).result()[0].data.evs == -0.98


def test_an_array_has_one_reading():
    packed = executor("v2.0", None)[1]["data"][0]["results"]["c"]
    assert wire.tensor(packed, "v2.0").sum() == 3 != wire.tensor(packed, "v1.1").sum()


def submit(bench, *sources):
    arguments = ["submit", "--key", bench.key, "--out", bench.path, "--import", *sources]
    return CliRunner().invoke(main, [*map(str, arguments)])


@pytest.mark.parametrize(("name", "pubs", "shots"), [("deep", 1, 4096), ("kernel", 5, 1024), ("wide", 1, 20000)])
def test_real_downloads_need_no_account_and_agree_with_the_service(bench, ibm, service, shared_data, name, pubs, shots):
    info, result = (shared_data / f"hardware/wire/{name}-{half}.json" for half in ("info", "result"))
    ibm.requests.clear()
    assert (done := submit(bench, info)).exit_code == 0 and not ibm.requests, done.output
    (job,) = bench.jobs()
    assert (len(job.result()), next(iter(job.result()[0].data.values())).num_shots) == (pubs, shots)
    ibm.jobs[job.record.id], ibm.results[job.record.id] = json.loads(info.read_bytes()), result.read_bytes()
    verdict = bench.verify(service=service)
    assert verdict.decision == "allow" and bench.fetched(service) == pubs, verdict.findings


@pytest.fixture
def pair(tmp_path):
    info = {"id": "d1", "backend": "ibm_fez", "program": {"id": "sampler"}, "status": "Completed"}
    result = {"results": [{"data": {"c": {"samples": ["0x1"] * 3, "num_bits": 9}}}]}
    (folder := tmp_path / "job-d1").mkdir()
    paths = folder / "job-d1-info.json", folder / "job-d1-result.json"
    for path, content in zip(paths, (info | {"params": {"pubs": [[TEXT, None, 3]]}}, result), strict=True):
        path.write_text(json.dumps(content))
    return paths


@pytest.mark.parametrize("form", ["both", "result", "folder", "zip", "utf-16", "utf-8-sig"])
def test_a_download_as_people_keep_it(bench, pair, form):
    with zipfile.ZipFile(archive := bench.folder / "job-d1 (1).zip", "w") as stream:
        for path in pair:
            stream.write(path, f"job-d1/{path.name}")
            stream.writestr(f"__MACOSX/job-d1/._{path.name}", b"\0\5")
            path.write_text(path.read_text(), form if "utf" in form else "utf-8")
    done = submit(bench, *{"result": pair[1:], "folder": [pair[0].parent], "zip": [archive]}.get(form, pair))
    assert done.exit_code == 0, done.output
    assert [job.result()[0].data.c.get_counts() for job in bench.jobs()] == [COUNTS]


@pytest.mark.parametrize(
    ("half", "old", "new", "text"),
    [
        (1, None, None, "needs its result file"),
        (0, None, None, "no job's info"),
        (1, "}}}]}", "", "cut short"),
        (1, '"0x1", ', "", "of another job"),
        (1, '"0x1"]', '"0x1000"]', "do not fit"),
        (0, "x $0", "nonsense $0", "does not decode"),
        (0, "Completed", "Queued", "has not finished"),
    ],
)
def test_a_bad_download_is_named_and_leaves_nothing(bench, pair, half, old, new, text):
    pair[half].write_text(pair[half].read_text().replace(old, new)) if old else pair[half].unlink()
    done = submit(bench, pair[0].parent)
    assert done.exit_code == 2 and text in done.output and "job-d1-" in done.output, done.output
    assert not any(bench.path.iterdir())
