"""A stand-in for IBM Quantum on 127.0.0.1. The real client talks to it, and Aer runs the jobs without noise.

It offers one device, ibm_fez, described by the 156-qubit files that ship with the client. It was written from the
client's source, so it shows what the client does and not what IBM does.

    python examples/ibm_stand_in.py COMMAND...

runs a command with every IBM address and credential in its environment replaced by the stand-in's.
"""

import base64
import datetime
import json
import os
import re
import subprocess
import sys
import threading
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import qiskit  # noqa: F401  Qiskit crashes later if it is first imported by a request's thread, which ends.

DEVICE = "ibm_fez"
API_KEY = "stand-in-api-key"
INSTANCE = "crn:v1:bluemix:public:quantum-computing:us-east:a/stand-in:stand-in::"
API = "/experimental"  # the client derives an IBM host name from any address without this word
FILES = Path(find_spec("qiskit_ibm_runtime").origin).parent / "fake_provider" / "backends" / "fez"


class StandIn:
    def __init__(self):
        self.jobs = {}
        self.results = {}
        self.executed = []
        self.paused = False  # while true, jobs stay in the queue
        self.tokens = set()
        self._lock = threading.RLock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.stand_in = self
        base = f"http://127.0.0.1:{self._server.server_port}"
        # The service's address alone is not enough: the client would send the key to IBM's own sign-in host.
        self.environment = {
            "IAM_URL": base,
            "GLOBAL_SEARCH_URL": base,
            "GLOBAL_CATALOG_URL": f"{base}/catalog",
            "RESOURCE_CONTROLLER_URL": base,
            "IBM_CREDENTIALS_FILE": os.devnull,
            "QISKIT_IBM_URL": base + API,
            "QISKIT_IBM_CHANNEL": "ibm_quantum_platform",
            "QISKIT_IBM_TOKEN": API_KEY,
            "QISKIT_IBM_INSTANCE": INSTANCE,
            "NO_PROXY": "127.0.0.1",
            "no_proxy": "127.0.0.1",
        }

    def __enter__(self):
        """Serve, and point this process's `QiskitRuntimeService()` here."""
        if [*map(int, version("qiskit-ibm-runtime").split(".")[:2])] < [0, 51]:
            sys.exit("The stand-in takes qiskit-ibm-runtime 0.51 or later. Older ones would sign in elsewhere.")
        self._before = {name: os.environ.get(name) for name in self.environment}
        os.environ.update(self.environment)
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self._server.shutdown()
        self._server.server_close()
        for name, value in self._before.items():
            os.environ.pop(name) if value is None else os.environ.update({name: value})

    def answer(self, method, path, query, body, token):
        """The status and the content of the answer to one request. None closes the connection."""
        if path == "/identity/token":
            return 200, self._sign_in()
        if token not in self.tokens:
            return 401, {"errors": [{"message": f"The token {token} has expired."}]}
        if path == "/v3/resources/search":
            doc = {"extensions": {"quantum": True}}
            return 200, {"items": [{"crn": INSTANCE, "name": "demo", "service_plan_unique_id": "open", "doc": doc}]}
        if path.startswith("/catalog/"):
            return 200, {"overview_ui": {"en": {"display_name": "open"}}, "metadata": {"pricing": {"type": "free"}}}
        with self._lock:
            return self._api(method, path.removeprefix(API).strip("/").split("/"), query, body)

    def _sign_in(self):
        claims = {"iat": int(time.time()), "exp": int(time.time()) + 3600, "jti": uuid.uuid4().hex}
        parts = (json.dumps({"alg": "none"}), json.dumps(claims), "unsigned")
        token = ".".join(base64.urlsafe_b64encode(part.encode()).decode().rstrip("=") for part in parts)
        self.tokens.add(token)
        return {"access_token": token, "refresh_token": "none", "expires_in": 3600, "expiration": claims["exp"]}

    def _api(self, method, path, query, body):
        match method, path:
            case "GET", ["backends"]:
                return 200, {"devices": [{"name": DEVICE, "status": {"name": "online"}, "queue_length": 0}]}
            case "GET", ["backends", name, "configuration"] if name == DEVICE:
                return 200, json.loads((FILES / "conf_fez.json").read_bytes()) | {"backend_name": DEVICE}
            case "GET", ["backends", name, "properties"] if name == DEVICE:
                return 200, (FILES / "props_fez.json").read_bytes()
            case "GET", ["backends", _, "status"]:
                return 200, {"state": True, "status": "active"}
            case "GET", ["instances", "usage"]:
                return 200, {}
            case "POST", ["sessions"]:
                return 200, {"id": uuid.uuid4().hex}
            case "PATCH", ["sessions", _]:
                return 204, b""
            case "POST", ["jobs"]:
                return 200, self._accept(json.loads(body))
            case "GET", ["jobs"]:
                jobs = [job for job in self.jobs.values() if set(query.get("tags", ())) <= set(job["tags"])]
                return 200, {"jobs": [self._show(job, query) for job in jobs], "count": len(jobs)}
            case _, ["jobs", job_id, *rest] if job_id in self.jobs:
                return self._job(method, self.jobs[job_id], rest, query, body)
        return 404, {"errors": [{"message": "Not found."}]}

    def _accept(self, request):
        job_id = uuid.uuid4().hex[:20]
        job = {"id": job_id, "program": {"id": request.pop("program_id")}, "tags": [], "created": now()}
        self.jobs[job_id] = job | request | {"state": {"status": "Queued"}}
        return {"id": job_id, "backend": request["backend"]}

    def _job(self, method, job, path, query, body):
        match method, path:
            case "GET", []:
                if query.get("exclude_params") == ["true"]:  # a job runs when someone first waits for it
                    self.advance(job)
                return 200, self._show(job, query)
            case "GET", ["results"]:
                results = (self.results.pop if job.get("private") else self.results.get)(job["id"], b"")
                return 200 if results else 204, results
            case "GET", ["metrics"]:
                return 200, {"timestamps": {name: job[name] for name in ("created", "running") if name in job}}
            case "POST", ["cancel"] if job["state"]["status"] == "Queued":
                job["state"] = {"status": "Cancelled"}
                return 204, b""
            case "PUT", ["tags"]:
                job["tags"] = json.loads(body)["tags"]
                return 204, b""
        return 409, {"errors": [{"message": "The job is in no state for this."}]}

    def _show(self, job, query):
        hidden = job.get("private") or query.get("exclude_params") == ["true"]
        return {name: value for name, value in job.items() if not (hidden and name == "params")}

    def advance(self, job):
        if self.paused or job["state"]["status"] != "Queued":
            return
        job["running"] = now()
        self.executed.append(job["id"])
        try:
            self.results[job["id"]] = execute(job["program"]["id"], job["params"]).encode()
            job["state"] = {"status": "Completed"}
        except Exception as error:
            job["state"] = {"status": "Failed", "reason": f"{type(error).__name__}: {error}", "reason_code": 9999}


class Handler(BaseHTTPRequestHandler):
    def respond(self):
        url, body = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
        token = re.sub(r"^\w+ ", "", self.headers.get("Authorization", ""))
        if answer := self.server.stand_in.answer(self.command, url.path, parse_qs(url.query), body, token):
            status, content = answer
            data = content if isinstance(content, bytes) else json.dumps(content).encode()
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)

    do_GET = do_POST = do_PUT = do_PATCH = respond

    def log_message(self, *arguments):
        pass


def now():
    return datetime.datetime.now(datetime.UTC).isoformat()


def execute(program, params):
    """The result of a job, as the service would send it."""
    if program == "executor":
        return execute_program(params)
    from qiskit_aer.primitives import EstimatorV2
    from qiskit_ibm_runtime import RuntimeDecoder, RuntimeEncoder

    pubs = [tuple(pub) for pub in json.loads(json.dumps(params), cls=RuntimeDecoder)["pubs"]]
    shots = params.get("options", {}).get("default_shots", 4096)
    job = simulator(pubs[0][0]).run(pubs, shots=shots) if program == "sampler" else EstimatorV2().run(pubs)
    return json.dumps(job.result(), cls=RuntimeEncoder)


def execute_program(params):
    import numpy as np
    from ibm_quantum_schemas.common import CompressedTensorModel
    from ibm_quantum_schemas.executor import version_2_0 as schema
    from qiskit_ibm_runtime.fake_provider.executor.broadcast_sample import broadcast_sample
    from qiskit_ibm_runtime.quantum_program.converters import quantum_program_from_2_0

    model = schema.ParamsModel(**params)
    program, items = quantum_program_from_2_0(model)[0], []
    for item in program.items:
        if hasattr(item, "samplex"):
            item.samplex.finalize()
            arrays = broadcast_sample(item.samplex, item.samplex_arguments, item.shape, np.random.default_rng())
        else:
            arrays = {"parameter_values": item.circuit_arguments}
        pub = (item.circuit, arrays.pop("parameter_values"), program.shots)
        for name, bits in simulator(item.circuit).run([pub]).result()[0].data.items():
            arrays[name] = bits.to_bool_array(order="little")
        tensors = {name: CompressedTensorModel.from_numpy(array) for name, array in arrays.items()}
        items.append({"results": tensors, "metadata": {}})
    echoed = {name: getattr(model.quantum_program, name) for name in ("passthrough_data", "semantic_role")}
    return schema.QuantumProgramResultModel(data=items, metadata={"chunk_timing": []}, **echoed).model_dump_json()


def simulator(circuit):
    from qiskit_aer.primitives import SamplerV2

    active = {qubit for each in circuit.data if each.name != "barrier" for qubit in each.qubits}
    return SamplerV2(
        options={"backend_options": {"method": "matrix_product_state" if len(active) > 20 else "automatic"}}
    )


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    with StandIn():
        sys.exit(subprocess.call(sys.argv[1:]))
