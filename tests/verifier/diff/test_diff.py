"""Each kind of change between two runs, beside a repeat in which it is absent."""

import json
import shutil

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.primitives import DataBin, SamplerPubResult, StatevectorEstimator, StatevectorSampler
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import SparsePauliOp
from qiskit_aer.primitives import EstimatorV2, SamplerV2

import provenance
from attest.kernels import attest_kernel
from attest.pipeline import run_pipeline
from provenance.errors import InputError
from tests.support.report import ghz, section, words
from verifier import diff_runs, make_report
from verifier.diff.changes import gap

ROWS = np.random.default_rng(0).uniform(0, 3, (8, 2))


def said(diff, aspect):
    return " | ".join(change.message for change in diff.changes if change.aspect == aspect)


def different(diff):
    return [aspect for aspect, status in diff.aspects.items() if status == "different"]


@pytest.fixture
def rerun(fresh, tmp_path):
    """A demo's pipeline, run again after some text in one of its files is replaced."""

    def make(demo, name="run.toml", old="", new=""):
        folder = shutil.copytree(demo.folder, fresh())
        text = (folder / name).read_text()
        assert old in text
        (folder / name).write_text(text.replace(old, new, 1))
        run_pipeline(folder / "run.toml", out := fresh(), demo.key("operator"))
        return out

    return make


@pytest.fixture
def sampled(make_run):
    def make(circuit, seed, values=None, shots=1000):
        pub = circuit if values is None else (circuit, values)
        return make_run(lambda run: run.wrap(StatevectorSampler(seed=seed)).run([pub], shots=shots).result())

    return make


def test_an_exact_repeat_is_the_same(demo, rerun):
    demo.add_reference(again := rerun(demo))
    diff = diff_runs(demo.run, again, **demo.trust)
    assert (diff.status, diff.parts_at, diff.blind_regions) == ("same", None, [])
    assert diff.aspects == dict.fromkeys(
        ("data", "circuit", "kernel", "model", "predictions", "labels", "metric"), "same"
    )
    assert diff.runs[0] != diff.runs[1]


@pytest.mark.parametrize(
    ("old", "new", "stage", "aspect", "text"),
    [
        ("train_rows = 64", "train_rows = 60", "input", "data", "training rows: 4 removed"),
        ("reps = 1", "reps = 2", "circuit", "circuit", "differ in their kernel"),
        ("c = 1.0", "c = 5.0", "model", "model", "C: 1.0, then 5.0"),
        ('"balanced_accuracy"', '"accuracy"', "evaluation", "metric", "then accuracy"),
    ],
)
def test_a_changed_setting_parts_at_its_stage(demo, rerun, old, new, stage, aspect, text):
    diff = diff_runs(demo.run, rerun(demo, "run.toml", old, new), **demo.trust)
    assert (diff.status, diff.parts_at, different(diff)[0]) == ("different", stage, aspect)
    assert text in said(diff, aspect)


def test_a_changed_row_is_named(demo, rerun):
    header, row = (line.split(",") for line in (demo.folder / "data" / "evaluation.csv").read_text().splitlines()[:2])
    changed = [cell if name == "id" else "1" for name, cell in zip(header, row, strict=True)]
    diff = diff_runs(demo.run, rerun(demo, "data/evaluation.csv", ",".join(row), ",".join(changed)), **demo.trust)
    assert diff.parts_at == "input"
    assert said(diff, "data") == f"evaluation rows: 1 with other features ({row[header.index('id')]!r})"


def test_a_compiled_map_is_equivalent(demo, rerun):
    diff = diff_runs(
        demo.run, rerun(demo, "run.toml", "# optimization_level = 1", "optimization_level = 3"), **demo.trust
    )
    assert (diff.status, diff.aspects["circuit"]) == ("same", "equivalent")


def test_swapped_labels(demo, swapped, relabel, unreferenced):
    diff = diff_runs(demo.run, swapped, **demo.trust)
    assert (diff.parts_at, different(diff)) == ("evaluation", ["labels", "metric"])
    quiet = relabel(alike=True)
    diff = diff_runs(demo.run, quiet, **demo.trust)
    assert (different(diff), said(diff, "labels")) == (
        ["labels"],
        "only the second run departs from the committed labels",
    )
    diff = diff_runs(unreferenced, quiet, **demo.trust)
    assert diff.status == "same"
    assert "may have been swapped" in diff.blind_regions[0]


def test_a_pipeline_repeated_with_shots(shot_demo, rerun):
    diff = diff_runs(shot_demo.run, rerun(shot_demo, "run.toml", "seed = 1", "seed = 2"), **shot_demo.trust)
    assert [diff.aspects[aspect] for aspect in ("counts", "kernel", "model")] == ["noise"] * 3
    assert diff.parts_at in (None, "predictions")


def test_kernels_with_shots(make_run, forge, signer):
    def kernel(seed, name="zz", rows=ROWS, shots=500):
        feature_map = provenance.feature_map(name, 2)
        return make_run(
            lambda run: attest_kernel(run, feature_map, [(rows, None)], name="execution", shots=shots, seed=seed)
        )

    def shift(forgery):
        forgery["execution"].set_array("kobs0", 0.999 * forgery["execution"].array("kobs0"))

    first, second = kernel(1), kernel(2)
    assert diff_runs(first, second, **signer).status == "same"
    assert different(diff_runs(first, kernel(2, "z"), **signer)) == ["circuit", "counts", "kernel"]
    assert "does not follow from the counts" in said(diff_runs(first, forge(second, shift), **signer), "kernel")
    more = diff_runs(first, kernel(2, shots=2000), **signer)
    assert (different(more), more.aspects["counts"]) == (["settings"], "noise")
    other = diff_runs(first, kernel(2, rows=ROWS[::-1]), **signer)
    assert (different(other), other.p_value) == (["kernel"], None)


def test_repeats_on_a_model_of_a_device_are_the_same(make_run, signer):
    def work(run, seed):
        attest_kernel(
            run, provenance.feature_map("z", 2), [(ROWS[:3], None)], backend="fake_manila", shots=64, seed=seed
        )

    diff = diff_runs(make_run(lambda run: work(run, 1)), make_run(lambda run: work(run, 2)), **signer)
    assert (diff.status, diff.aspects["calibration"], diff.aspects["counts"]) == ("same", "same", "noise")


def test_repeats_through_the_ibm_service(make_run, signer):
    from qiskit_ibm_runtime import SamplerV2

    from attest.jobs import resolve_backend
    from tests.support.ibm_stand_in import StandIn

    def work(run):
        backend = resolve_backend("ibm_fez")
        run.wrap(SamplerV2(backend)).run([run.transpile(ghz(3), backend, seed_transpiler=1)], shots=200).result()

    with StandIn():
        first, second = make_run(work), make_run(work)
    diff = diff_runs(first, second, level=1e-9, **signer)
    assert (diff.status, diff.aspects["calibration"]) == ("same", "same")
    page = make_report(first, **signer).html
    assert "ibm_fez 156 qubits" in words(section(page, "devices"))
    assert "3 of 156 qubits" in words(section(page, "circuits"))


def test_counts_within_and_beyond_noise(sampled, forge, signer):
    first, second = sampled(ghz(3), 1), sampled(ghz(3), 2)
    assert diff_runs(first, second, **signer).aspects["counts"] == "noise"
    assert diff_runs(first, first, **signer).aspects["counts"] == "same"

    def bias(forgery):
        bits = forgery["job-000001"].array("results")
        bits[:400] = 0
        forgery["job-000001"].set_array("results", bits)

    def sort(forgery):
        forgery["job-000001"].set_array("results", np.sort(forgery["job-000001"].array("results")))

    diff = diff_runs(first, forge(second, bias), **signer)
    assert (diff.parts_at, different(diff)) == ("job-000001", ["counts"])
    assert diff.p_value <= diff.level == 0.001
    assert diff_runs(first, forge(second, sort), **signer).status == "same"


def test_a_seed_that_ties_the_bindings_together_raises_no_alarm(sampled, signer):
    circuit = QuantumCircuit(1)
    circuit.ry(Parameter("t"), 0)
    circuit.measure_all()
    runs = [sampled(circuit, seed, np.full((100, 1), 1.5), shots=100) for seed in range(5)]
    assert [diff_runs(runs[0], run, **signer).status for run in runs[1:]] == ["same"] * 4
    moved = diff_runs(runs[0], sampled(circuit, 1, np.full((100, 1), 1.6), shots=100), **signer)
    assert (different(moved), moved.p_value) == (["data"], None)


def test_circuits_that_are_equivalent_or_not(sampled, signer):
    star = QuantumCircuit(3)
    star.h(1)
    star.cx(1, [0, 2])
    first = sampled(ghz(3), 1)
    diff = diff_runs(first, sampled(star.measure_all(inplace=False), 2), **signer)
    assert (diff.status, diff.aspects["circuit"]) == ("same", "equivalent")
    star.x(0)
    assert different(diff_runs(first, sampled(star.measure_all(inplace=False), 2), **signer)) == ["circuit", "counts"]


def test_estimates_on_other_qubits(make_run, signer):
    backend = GenericBackendV2(5, seed=1, noise_info=False)

    def estimated(layout, observable="ZZ"):
        def work(run):
            isa = run.transpile(ghz(2, measured=False), backend, initial_layout=layout)
            run.wrap(StatevectorEstimator()).run([(isa, SparsePauliOp(observable).apply_layout(isa.layout))]).result()

        return make_run(work)

    first = estimated([0, 1])
    diff = diff_runs(first, estimated([4, 2]), **signer)
    assert (diff.status, diff.aspects["circuit"], diff.aspects["counts"]) == ("same", "equivalent", "same")
    for layout in ([0, 1], [4, 2]):
        assert different(diff_runs(first, estimated(layout, "YY"), **signer)) == ["circuit", "counts"]


@pytest.mark.parametrize("estimator", [StatevectorEstimator, EstimatorV2])
def test_estimates_with_a_precision(make_run, forge, signer, estimator):
    def work(run):
        run.wrap(estimator()).run([(ghz(2, measured=False), ["ZZ", "XI"])], precision=0.01).result()

    def shift(forgery):
        numbers = forgery["job-000001"].array("results")
        numbers.view(float)[0] -= 0.25
        forgery["job-000001"].set_array("results", numbers)

    first, second = make_run(work), make_run(work)
    assert diff_runs(first, second, level=1e-9, **signer).aspects["counts"] == "noise"
    assert different(diff_runs(first, forge(second, shift), level=1e-9, **signer)) == ["counts"]


def test_jobs_pair_up_in_any_order(make_run, signer):
    def of(*widths):
        return make_run(lambda run: [run.wrap(SamplerV2(seed=n)).run([ghz(n)], shots=50).result() for n in widths])

    first = of(2, 3, 20)
    assert diff_runs(first, of(20, 2, 3), **signer).status == "same"
    diff = diff_runs(first, of(2, 20), **signer)
    assert (diff.parts_at, said(diff, "counts")) == ("job-000002", "only the first run has this pub")


def test_circuits_that_were_compiled_and_never_run(make_run, signer):
    runs = [make_run(lambda run, n=n: run.transpile(ghz(n), basis_gates=["u", "cz"])) for n in (2, 3)]
    assert diff_runs(*runs, **signer).parts_at == "transpile-000001"


def test_calibration_and_own_steps(device_run, forge, signer):
    def drift(forgery):
        job = forgery["job-000001"]
        snapshot = json.loads(next(data for _, data in job.shared if b"readout_error" in data))
        for value in (value for qubit in snapshot["qubits"] for value in qubit if value["name"] == "T1"):
            value["value"] = 50
        job.record["calibration"] = job.share(json.dumps(snapshot), "json")
        forgery["fit"].record.update(metrics={"energy": -1.5}, inputs={"table.csv": "0" * 64})
        forgery["fit"].files["notes.txt"] = b"other"
        forgery["start"].record["versions"]["numpy"] = "9"

    diff = diff_runs(device_run, forge(device_run, drift), **signer)
    assert (diff.parts_at, different(diff)) == ("job-000001", ["data", "calibration", "metric", "steps"])
    assert said(diff, "calibration").endswith(", then 50")
    assert said(diff, "metric") == "energy: -0.99, then -1.5"
    assert diff.aspects["software"] == "noted"


def test_what_cannot_be_read_is_never_the_same(demo, forge, tampered):
    key = demo.key("operator")
    broken = forge(demo.run, lambda forgery: forgery["execution"].files.update({"kobs0.npy": b"junk"}), key)
    assert diff_runs(demo.run, broken, **demo.trust).status == "undecided"
    stopped = forge(demo.run, lambda forgery: forgery.stop_after("execution"), key, seal=False)
    assert diff_runs(demo.run, stopped, **demo.trust).parts_at == "model"
    with pytest.raises(InputError, match="cannot be authenticated"):
        diff_runs(demo.run, tampered, **demo.trust)


def test_the_command(cli, demo, swapped, tampered, make_run, signer):
    trust = [f"--{name}={path}" for name, path in demo.trust.items()]
    assert cli("diff", demo.run, demo.run, *trust).exit_code == 0
    result = cli("diff", demo.run, swapped, *trust, "--json")
    assert (result.exit_code, json.loads(result.stdout)) == (
        1,
        json.loads(json.dumps(diff_runs(demo.run, swapped, **demo.trust).to_dict())),
    )
    for arguments in ([tampered, *trust], [demo.run], [demo.run, *trust, "--level=nan"], ["absent", *trust]):
        result = cli("diff", demo.run, *arguments)
        assert (result.exit_code, result.stdout) == (2, "")
    runs = [make_run(lambda run, n=n: run.attest("fit", metrics={"\x1b[2J\nSAME": n})) for n in (1, 2)]
    lines = cli("diff", *runs, "--signer", signer["signer"]).stdout.splitlines()
    assert lines[0].endswith("part at stage fit")
    assert any(r"\x1b[2J\nSAME: 1.0, then 2.0" in line for line in lines)


def test_a_seeded_repeat_with_many_outcomes_is_the_same(sampled, signer):
    circuit = QuantumCircuit(9)
    circuit.h(circuit.qubits)
    circuit.measure_all()
    first, second = sampled(circuit, 5, shots=3000), sampled(circuit, 5, shots=3000)
    for other in (first, second):
        diff = diff_runs(first, other, **signer)
        assert (diff.status, said(diff, "counts")) == ("same", "the very same results")


def test_equal_values_that_are_no_numbers_do_not_differ():
    assert gap([np.nan, np.inf, 1], [np.nan, np.inf, 1.5]) == 0.5
    assert gap([np.nan], [1]) == gap([np.inf], [-np.inf]) == np.inf


def test_readout_signals_are_the_same_only_if_equal(make_run, signer):
    class Signals(StatevectorSampler):
        def _run_pub(self, pub):
            return SamplerPubResult(DataBin(meas=np.full((pub.shots, 2), self.seed * 1j)))

    first, again, other = (
        make_run(lambda run, seed=seed: run.wrap(Signals(seed=seed)).run([ghz(2)], shots=5).result())
        for seed in (1, 1, 2)
    )
    assert [diff_runs(first, each, **signer).status for each in (again, other)] == ["same", "undecided"]


def test_an_imported_job_is_the_same_as_itself(make_run, signer):
    from qiskit_ibm_runtime.executor_estimator import Estimator

    from attest.ibm import import_job
    from attest.jobs import resolve_backend
    from tests.support.ibm_stand_in import StandIn

    def imported(job):
        job.result()
        return make_run(lambda run: import_job(run, job.job_id()))

    circuit = QuantumCircuit(1)
    circuit.x(0)
    with StandIn():
        estimator = Estimator(resolve_backend("ibm_fez"), options={"resilience_level": 0})
        first, other = (imported(estimator.run([(circuit, "Z")], precision=0.2)) for _ in range(2))
    assert [diff_runs(first, each, **signer).aspects["counts"] for each in (first, other)] == ["same", "undecided"]
