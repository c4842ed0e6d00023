"""Runs the main paths under several Pythons, and has each verify what all of them made.

    python .ci/versions.py PYTHON...

Each PYTHON has qattest beside other versions of Qiskit. This one needs the newest: it takes part as number 0, and is
IBM's stand-in.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VALUES = [0.4, 1.2, 2.3, 0.4]
SCRIPT = ROOT / "tests" / "attest" / "capture" / "scripts" / "bell.py"


def specimens():
    """Circuits whose digests must not depend on the version."""
    from qiskit import QuantumCircuit
    from qiskit.circuit import ParameterVector, library
    from qiskit.circuit.classical import expr
    from qiskit.quantum_info import SparsePauliOp

    a, b, c = ParameterVector("θ", 3)
    angles = QuantumCircuit(1)
    for angle in (a - a / 2, a / (b + 1), a ** (b + 1), 2 - a * b, a + 0 * b, (0.3 * c - 2) * 2 + a, -(a * c - b)):
        angles.rz(angle.sin() if angle.parameters == {a} else angle, 0)
    gates = QuantumCircuit(4)
    for name, gate in sorted(library.get_standard_gate_name_mapping().items()):
        if name not in ("delay", "measure"):
            gates.append(gate.base_class(*(0.1, 0.2, 0.3, 0.4)[: len(gate.params)]), range(gate.num_qubits))
    dynamic = QuantumCircuit(2, 2)
    dynamic.measure(0, 0)
    with dynamic.if_test(expr.equal(dynamic.cregs[0], 1)), dynamic.for_loop(range(3)), dynamic.box():
        dynamic.rx(2 * a, 1)
    data = QuantumCircuit(4)
    data.prepare_state([0.6, 0, 0, 0.8], [0, 1])
    data.initialize("+", 2)
    data.unitary([[0, 1j], [1, 0]], 2)
    data.delay(16, 0)
    cost = SparsePauliOp(["ZZI", "IZZ"], [0.5, -1.3])
    return {
        "angles": angles,
        "substituted": angles.assign_parameters({c: 2 * b - 0.25}).assign_parameters({a: 0.5}),
        "gates": gates,
        "dynamic": dynamic,
        "data": data,
        "zz": library.zz_feature_map(3),
        "pauli": library.pauli_feature_map(3, paulis=["Y", "XZ"]),
        "su2": library.efficient_su2(3).compose(library.real_amplitudes(3, parameter_prefix="w").inverse()),
        "qaoa": library.qaoa_ansatz(cost, reps=2),
    }


def service():
    """Older clients take no sign-in address from the environment, so they are pointed at the stand-in here."""
    from qiskit_ibm_runtime import QiskitRuntimeService
    from qiskit_ibm_runtime.accounts import account
    from qiskit_ibm_runtime.api import auth

    manager = auth.IAMTokenManager
    auth.IAMTokenManager = lambda key, **given: manager(key, **given | {"url": os.environ["IAM_URL"]})
    for name in ("iam", "global_search", "global_catalog"):
        setattr(account, f"get_{name}_api_url", lambda _, name=name: os.environ[f"{name.upper()}_URL"])
    return QiskitRuntimeService()


def make(folder):
    import numpy as np
    from qiskit.circuit.library import real_amplitudes, zz_feature_map
    from qiskit.primitives import StatevectorEstimator
    from qiskit.quantum_info import SparsePauliOp
    from qiskit_aer import AerSimulator
    from qiskit_aer.primitives import SamplerV2 as AerSampler
    from qiskit_ibm_runtime import EstimatorV2, SamplerV2
    from qiskit_ibm_runtime.fake_provider import FakeManilaV2

    import attest
    from provenance import canonical_qasm

    folder.mkdir()
    (folder / "circuits.json").write_text(json.dumps({name: canonical_qasm(c) for name, c in specimens().items()}))
    key, ansatz = folder.parent / "operator.key", real_amplitudes(2, reps=1)
    measured, energy = ansatz.measure_all(inplace=False), SparsePauliOp(["IZ", "ZI", "XX"], [0.4, -0.4, 0.18])
    with attest.Run(folder / "local", key) as run:
        job = run.wrap(StatevectorEstimator()).run([(ansatz, energy, VALUES)])
        run.conclude("energy", job.result()[0].data.evs, observable=energy)
        run.wrap(AerSampler(seed=1)).run([(measured, VALUES)])
        run.wrap(AerSimulator(seed_simulator=1)).run(measured.assign_parameters(VALUES))
        run.wrap(StatevectorEstimator()).run([(specimens()["angles"], "X", VALUES[:3])])
        attest.AttestedKernel(run, zz_feature_map(2)).evaluate(np.reshape(VALUES, (2, 2)))
    with attest.Run(folder / "noisy", key) as run:
        compiled = run.transpile(measured, fake := FakeManilaV2(), seed_transpiler=1)
        run.wrap(SamplerV2(fake, {"simulator": {"seed_simulator": 1}})).run([(compiled, VALUES)], shots=2000)
    backend = service().backend("ibm_fez")
    with attest.Run(folder / "ibm-sampler", key) as run:
        job = run.wrap(SamplerV2(backend)).run([(run.transpile(measured, backend), VALUES)], shots=64)
        assert job.result()[0].data.meas.num_shots == 64
    with attest.Run(folder / "ibm-estimator", key) as run:
        compiled = run.transpile(ansatz, backend)
        pub = (compiled, energy.apply_layout(compiled.layout), VALUES)
        assert abs(run.wrap(EstimatorV2(backend)).run([pub], precision=0.05).result()[0].data.evs) < 1
    command = [sys.executable, "-m", "attest", "exec", "--key", key, "--out", folder / "script", SCRIPT]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def check(own):
    """Only a job at IBM that was made with newer libraries may hold, and then the verdict says what to upgrade."""
    import verifier
    from attest.drill.forgery import Forgery
    from provenance import canonical_qasm, load_qasm

    signer, account, faults = own.parent / "operator.pub", service(), []
    ours = json.loads((own / "circuits.json").read_text())
    for folder in sorted(path.parent for path in own.parent.glob("*/circuits.json")):
        for name, text in json.loads((folder / "circuits.json").read_text()).items():
            if not text == ours[name] == canonical_qasm(load_qasm(text)):
                faults.append(f"{folder.name}/{name} has another digest:\n{text}\n{ours[name]}")
        for run in sorted(filter(Path.is_dir, folder.iterdir())):
            remote = run.name.startswith("ibm")
            verdict = verifier.verify(run, signer=signer, service=account if remote else None)
            against = [each.message for each in verdict.findings if each.decision != "allow"]
            excused = remote and folder != own and verdict.decision == "hold" and any("Upgrade" in m for m in against)
            print(f"{folder.name}/{run.name} under {own.name}: {verdict.decision}", *against[:1])
            if verdict.decision != "allow" and not (excused and own.name != "0"):
                faults.append(f"{folder.name}/{run.name}: {against}")
            if run.name == "local" and [each.evidence for each in verdict.results] != [("recomputed",)]:
                faults.append(f"{folder.name}/local: {verdict.results}")
        forgery = Forgery(folder / "local")
        job = forgery["job-000001"]
        text = canonical_qasm(load_qasm(ours["angles"]).assign_parameters(VALUES[:3]))
        job.record["request"]["pubs"][0]["circuit"] = job.share(text)
        forged = forgery.sign(own.parent / f"forged-{folder.name}-{own.name}", own.parent / "operator.key")
        if verifier.verify(forged, signer=signer).decision != "block":
            faults.append(f"A forgery of {folder.name}/local was not blocked.")
    sys.exit("\n".join(f"FAILED under {own.name}: {fault}" for fault in faults) or None)


def main(pythons):
    sys.path.insert(0, str(ROOT))
    from tests.support.ibm_stand_in import StandIn

    paths = os.pathsep.join((str(ROOT / "tests" / "support" / "loopback"), str(ROOT)))
    os.environ.update(PYTHONPATH=paths, OMP_NUM_THREADS="1", RAYON_NUM_THREADS="1", USAGE_DATA_OPT_OUT="True")
    with tempfile.TemporaryDirectory() as scratch, StandIn():
        os.environ["HOME"] = scratch  # no saved account
        subprocess.run([sys.executable, "-m", "attest", "key", "new", f"{scratch}/operator"], check=True)
        for step in ("--make", "--check"):
            commands = ([each, __file__, step, f"{scratch}/{place}"] for place, each in enumerate(pythons))
            started = [subprocess.Popen(command) for command in commands]
            if any([each.wait() for each in started]):  # noqa: C419  all must end before their folder goes
                sys.exit(1)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--make", folder]:
            make(Path(folder))
        case ["--check", folder]:
            check(Path(folder))
        case others:
            main([sys.executable, *others])
