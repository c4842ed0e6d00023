"""Every private part of qiskit-ibm-runtime that qattest uses, and both of its patches. Nothing here sends a request.

Its versions differ here alone. A part that has changed raises a ProviderError that names the version, so a
verdict holds.
"""

import copy
import importlib
import importlib.metadata
import json
import re
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from operator import attrgetter
from types import SimpleNamespace
from typing import Any, NoReturn

from provenance.errors import ProviderError, QattestError, WireError

RELEASE = tuple(map(int, re.findall(r"\d+", importlib.metadata.version("qiskit-ibm-runtime"))[:2]))
SUBMITTING = (0, 45), (0, 52)
"""The first and last versions with which jobs are sent. Another might send a job that the run has not announced."""
EXECUTOR = (0, 50)
"""From this version on, the primitives that build on the executor make templates and mitigate as they do today."""

_moved = RELEASE >= (0, 51)
PARTS = {
    "Client": f"api.{'client' if _moved else 'clients.runtime'}:RuntimeClient",
    "Session": "api.session:RetrySession",
    "Requests": "api.rest.runtime:Runtime",
    "RequestError": "api.exceptions:RequestsApiError",
    "misfit": "utils.utils:is_isa_circuit",
    "check_angles": "utils.validations:validate_rzz_pubs",
}
"""Each is an attribute of this module, imported when it is first used."""
if RELEASE >= EXECUTOR:
    PARTS |= {
        "prepare_sampler": "executor_sampler.prepare:prepare",
        "prepare_estimator": "executor_estimator.prepare:prepare",
        "sampler_options": "options_models.sampler:SamplerOptions",
        "estimator_options": "options_models.estimator:EstimatorOptions",
        "params_models": "quantum_program.params_converters:QUANTUM_PROGRAM_PARAMS_CONVERTERS",
        "result_models": f"decoders.{'executor' if _moved else 'quantum_program'}.decoder:AVAILABLE_DECODERS",
        "estimate": "decoders.executor_estimator.post_processor_v0_1:estimator_v2_post_processor_v0_1",
    }

MAKERS = ("qiskit-ibm-runtime", "samplomatic", "qiskit-mitigation", "qiskit")
"""The packages that decide which templates the client makes, and which values it computes from the bits."""

CIRCUIT_AN_ITEM = ("v0.1", "v0.2")
"""The executor's schemas in which each item has its own QPY."""
UNCOMPRESSED = ("v0.1", "v0.2", "v1.0", "v1.1")
"""Those whose arrays are not compressed."""
SCHEMAS = (*UNCOMPRESSED, "v2.0")

_patching = threading.RLock()


def version(package: str = MAKERS[0]) -> str | None:
    """None if it is not installed: older clients come without the other makers."""
    return next((each.version for each in importlib.metadata.distributions(name=package)), None)


def _spelt(release: tuple[int, int]) -> str:
    return f"{release[0]}.{release[1]}"


def require_submitting() -> None:
    if not SUBMITTING[0] <= RELEASE <= SUBMITTING[1]:
        first, last = map(_spelt, SUBMITTING)
        raise ProviderError(
            f"qattest submits with qiskit-ibm-runtime {first} to {last}, and {version()} is installed. "
            f"Upgrade qattest, or run: pip install 'qiskit-ibm-runtime=={last}.*'. Nothing was sent."
        )


def require_executor(task: str, instead: str = "") -> None:
    if RELEASE < EXECUTOR:
        raise ProviderError(
            f"{task} takes qiskit-ibm-runtime {_spelt(EXECUTOR)} or later, and {version()} is installed. "
            f"Upgrade it{instead}."
        )


@contextmanager
def _private() -> Iterator[None]:
    try:
        yield
    except (ImportError, AttributeError) as error:
        message = f"qiskit-ibm-runtime {version()} has changed a part that qattest uses ({error})."
        raise ProviderError(f"{message} Upgrade qattest, or install {_spelt(SUBMITTING[1])}.") from None


def _part(name: str) -> Any:
    if name not in PARTS:
        raise AttributeError(name)
    module, attribute = PARTS[name].split(":")
    with _private():
        return getattr(importlib.import_module(f"qiskit_ibm_runtime.{module}"), attribute)


__getattr__ = _part


class Login:
    """The address, credentials, proxies and TLS settings with which the client reaches one instance."""

    def __init__(self, client: Any) -> None:
        with _private():
            self.client, self.instance, self.session = client, str(client._instance), client._session
            self.url: str = self.session.base_url
            attrgetter("api_key", "tm.access_token", "tm.expire_time")(self.session.auth)

    def secrets(self) -> list[str]:
        return [secret for secret in (self.session.auth.api_key, self.session.auth.tm.access_token) if secret]

    def expire(self) -> None:
        self.session.auth.tm.expire_time = 0


def logins(service: Any) -> list[Login]:
    from qiskit_ibm_runtime import QiskitRuntimeService

    with _private():
        if not isinstance(service, QiskitRuntimeService) or not service._api_clients:
            raise QattestError(f"Expected a QiskitRuntimeService with an instance; found {type(service).__name__}.")
        return [Login(client) for client in service._api_clients.values()]


def require_schema(schema: object) -> None:
    if schema not in SCHEMAS:
        raise WireError(
            f"The job has the executor schema {str(schema)[:20]}, and qattest reads {', '.join(SCHEMAS)}. "
            "Upgrade qattest and the client."
        )


def prepared(
    primitive: str, pubs: list[Any], settings: dict[str, Any], like: dict[str, Any]
) -> tuple[dict[str, Any], list[Any]]:
    """The client's program for these pubs, in the schema and samplex formats of the inputs `like`; its circuits."""
    require_executor("Making a job's templates again")
    from samplomatic.ssv import SSV  # type: ignore[import-untyped]

    with warnings.catch_warnings(action="ignore"):
        options = _part(f"{primitive}_options")(**settings)
        program, executor_options = _part(f"prepare_{primitive}")(pubs, options)
    model = _part("params_models")[like["schema_version"]].encoder(program, executor_options).quantum_program
    for ours, made, theirs in zip(model.items, program.items, like["quantum_program"]["items"], strict=False):
        if "samplex" in theirs and hasattr(ours, "samplex") and (ssv := theirs["samplex"]["ssv"]) != ours.samplex.ssv:
            if ssv > SSV:
                raise WireError(f"The job has the samplex format {ssv}; the newest here is {SSV}. Upgrade samplomatic.")
            ours.samplex = type(ours.samplex).from_samplex(made.samplex, ssv=ssv)
    return model.model_dump(mode="json", exclude={"circuits"}), [item.circuit for item in program.items]


def estimates(content: dict[str, Any]) -> Any:
    """The estimator's result from an executor's."""
    require_executor("Deriving this estimator's values from its raw bits")
    if (made := content["passthrough_data"]["post_processor"]["version"]) != "v0.1":
        raise WireError(f"The job's values are computed by the method {str(made)[:20]}. Upgrade qattest.")
    convert, model = _part("result_models")[content["schema_version"]]
    with warnings.catch_warnings(action="ignore"):
        return _part("estimate")(convert(model.model_validate_json(json.dumps(content))))


def result_of(job: Any, response: str, decoder: Any) -> Any:
    """What the client's own `job.result(decoder=decoder)` makes of the response."""
    with _private():
        decoder = decoder or (job._result_decoders if RELEASE >= (0, 48) else job._final_result_decoder)
    result = response
    for each in decoder if isinstance(decoder, Sequence) else [decoder]:
        result = each.decode(result) if not _moved or each.is_applicable(result) else result
    return result


@contextmanager
def _patched(owner: type, name: str, replacement: Callable[..., Any]) -> Iterator[None]:
    """Within the block, and on this thread alone, the method is `replacement`, which is given the original."""

    def method(*args: Any, **arguments: Any) -> Any:
        ours = threading.get_ident() == thread
        return replacement(original, *args, **arguments) if ours else original(*args, **arguments)

    with _patching:
        with _private():
            original, thread = getattr(owner, name), threading.get_ident()
        try:
            setattr(owner, name, method)
            yield
        finally:
            setattr(owner, name, original)


def timed(timeout: tuple[float, float]) -> AbstractContextManager[None]:
    return _patched(_part("Session"), "send", lambda send, *args, **given: send(*args, **given | {"timeout": timeout}))


class Stopped(BaseException):
    """With the login and the body of a request. Not an Exception, so no handler in the client takes it for a fault."""


def stopping(tag: str) -> AbstractContextManager[None]:
    """Within the block, the client prepares a job with one more tag, and raises `Stopped` in place of sending it."""

    def program_run(original: Callable[..., Any], client: Any, *args: Any, **arguments: Any) -> Any:
        def post(url: str, data: str, **_: object) -> NoReturn:
            raise Stopped(Login(client), data.encode())

        offline = copy.copy(client)
        with _private():
            del offline._api  # if the client had renamed it, the job would leave
        offline._api = _part("Requests")(SimpleNamespace(post=post))
        return original(offline, *args, **arguments | {"job_tags": [*(arguments.get("job_tags") or ()), tag]})

    return _patched(_part("Client"), "program_run", program_run)
