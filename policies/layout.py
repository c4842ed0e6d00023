"""A policy as an in-toto layout. Steps and keys are for in-toto; the readme holds the whole policy."""

from typing import Literal

from msgspec import field
from msgspec.structs import replace

from policies.policy import Policy
from policies.signers import Key
from provenance.format.kinds import KINDS, kind_named
from provenance.format.records import Record, Versioned, decode, encode
from provenance.format.stages import file_path, record_path

PIPELINE = ("input", "circuit", "execution", "model", "predictions")


class Step(Record, frozen=True):
    type: Literal["step"] = field(name="_type")
    name: str
    pubkeys: list[str]
    expected_materials: list[list[str]]
    expected_products: list[list[str]]
    expected_command: tuple[()]
    threshold: Literal[1]


class Layout(Versioned, frozen=True):
    """The layouts that qattest writes. One with an inspection does not decode."""

    type: Literal["layout"] = field(name="_type")
    steps: list[Step]
    inspect: tuple[()]
    keys: dict[str, dict[str, object]]
    expires: str
    readme: str

    def policy(self) -> Policy:
        policy = decode(self.readme.encode(), Policy, "The policy")
        if policy.format > 1:
            return policy
        return replace(policy, order=[step.name for step in self.steps if step.name in policy.stages])


def to_layout(policy: Policy) -> Layout:
    unlisted = {"seal", *(name for name, kind in KINDS.items() if kind.repeats and name != "step")}
    names = ["start", *(PIPELINE if policy.pipeline else ())]
    if policy.evaluation:
        names += ["predictions"] if policy.evaluation.blind else ["predictions", "evaluation"]
    names += [name for name in policy.stages if name not in unlisted]
    names += ["seal", "reference"] if policy.evaluation and not policy.waives_reference else ["seal"]
    names = list(dict.fromkeys(names))
    keys = {key.keyid: key.in_toto() for name in names for key in _keys(policy, name)}
    steps = [_step(name, names, policy) for name in names]
    order = [name for name in dict.fromkeys([*policy.order, *policy.stages]) if name in policy.stages]
    ordered = replace(policy, order=order, format=2)  # `encode` sorts the keys of `stages`
    return Layout("layout", steps, (), keys, f"{policy.expires}T23:59:59Z", encode(ordered).decode())


def _step(name: str, names: list[str], policy: Policy) -> Step:
    others = [other for other in names if other != name]
    used = names[: names.index(name)] if name == "seal" else [u for u in kind_named(name).uses if u in names]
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
