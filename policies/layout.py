"""A policy as an in-toto layout. Steps and keys are for in-toto; the readme holds the whole policy."""

from typing import Literal

from msgspec import field
from msgspec.structs import replace

from policies.policy import Policy
from policies.principals import Key
from provenance.errors import LimitError
from provenance.format.records import FORMAT, Record, decode, encode
from provenance.format.stages import file_path, record_path

PIPELINE = ("input", "circuit", "execution", "model", "predictions")
USES = {
    "model": ("input", "execution"),
    "predictions": ("model", "execution"),
    "evaluation": ("predictions",),
    "reference": ("predictions",),
}


class Step(Record, frozen=True):
    type: Literal["step"] = field(name="_type")
    name: str
    pubkeys: list[str]
    expected_materials: list[list[str]]
    expected_products: list[list[str]]
    expected_command: tuple[()]
    threshold: Literal[1]


class Layout(Record, frozen=True):
    """The layouts that qattest writes. One with an inspection does not decode."""

    type: Literal["layout"] = field(name="_type")
    steps: list[Step]
    inspect: tuple[()]
    keys: dict[str, dict[str, object]]
    expires: str
    readme: str

    def policy(self) -> Policy:
        data = self.readme.encode()
        version = decode(data, dict[str, object], "The policy").get("format")
        if version != FORMAT:
            raise LimitError(f"The policy has format {version}. Upgrade qattest to read it.")
        policy = decode(data, Policy, "The policy")
        if policy.ordered:
            return policy
        return replace(policy, order=[step.name for step in self.steps if step.name in policy.stages])


def to_layout(policy: Policy) -> Layout:
    names = ["start", *(PIPELINE if policy.pipeline else ())]
    names += ["predictions", "evaluation"] if policy.evaluation else []
    names += [name for name in policy.stages if name not in NUMBERED and name != "seal"]
    names += ["seal", "reference"] if policy.evaluation and not policy.waives_reference else ["seal"]
    names = list(dict.fromkeys(names))
    keys = {key.keyid: key.in_toto() for name in names for key in _keys(policy, name)}
    steps = [_step(name, names, policy) for name in names]
    order = [name for name in dict.fromkeys([*policy.order, *policy.stages]) if name in policy.stages]
    ordered = replace(policy, order=order, ordered=True)  # `encode` sorts the keys of `stages`
    return Layout("layout", steps, (), keys, f"{policy.expires}T23:59:59Z", encode(ordered).decode())


NUMBERED = ("anchor", "premise", "job", "intent", "receipt", "transpile", "circuit", "execution", "interrupted")
"""Stages of which a run has any number. A layout cannot list them; the seal does."""


def _step(name: str, names: list[str], policy: Policy) -> Step:
    others = [other for other in names if other != name]
    used = names[: names.index(name)] if name == "seal" else [u for u in USES.get(name, ()) if u in names]
    materials = [["REQUIRE", record_path(other)] for other in used]
    for other in others:
        for pattern in (record_path(other), file_path(other, "*")):
            materials += [["MATCH", pattern, "WITH", "PRODUCTS", "FROM", other], ["DISALLOW", pattern]]
    # What is left comes from stages that the layout cannot name.
    materials += [["ALLOW", "artifacts/*"], ["DISALLOW", "*"]]
    own = (record_path(name), file_path(name, "*"), "artifacts/shared/*")
    products = [["REQUIRE", own[0]], *(["CREATE", pattern] for pattern in own), ["DISALLOW", "*"]]
    return Step("step", name, [key.keyid for key in _keys(policy, name)], materials, products, (), 1)


def _keys(policy: Policy, name: str) -> list[Key]:
    """Stock in-toto takes no identity, and cannot tell when a retired key signed."""
    retired = [retired.signer for retired in policy.retired]
    return [signer for signer in policy.signers(name) if isinstance(signer, Key) and signer not in retired]
