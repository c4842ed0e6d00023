"""The policy to explain or drill: a signed layout, or a policy file that is not signed yet."""

import os

from policies.explain import Explanation, explain
from policies.policy import Policy
from policies.signers import Principal
from provenance.errors import InputError
from provenance.files import StrPath
from provenance.format.envelope import Statement, unwrap
from provenance.format.records import decode
from verifier.toolkit import Trust, Trusted, load_trust, principals


def open_policy(path: StrPath, trust: Trusted | None) -> tuple[Policy, Trust]:
    if os.fspath(path).lower().endswith(".toml"):
        from attest.policy import read_policy

        trusted = Trust(owner=next(iter(principals(trust or ())), None), policy=read_policy(path))
    elif trust:
        trusted = load_trust(path, trust)
    else:
        raise InputError(f"{os.fspath(path)} is no .toml file. For a signed layout, give its owner's key with --trust.")
    assert trusted.policy
    return trusted.policy, trusted


def explain_policy(policy: StrPath, trust: Trusted | None = None) -> Explanation:
    """Explain a policy's .toml file, or a layout that the owner `trust` signed."""
    opened, trusted = open_policy(policy, trust)
    return explain_calibrated(opened, trusted.owner)


def explain_calibrated(policy: Policy, owner: Principal | None, *, raw_data: bool = False) -> Explanation:
    """With the sensors that the policy's calibration really has. Who signed that is for a verifier to check."""
    sensors = None
    if policy.audit and policy.audit.calibration:
        from verifier.audit import Calibration
        from verifier.toolkit import resolve

        what = "The policy's calibration"
        said = decode(unwrap(policy.audit.calibration.encode(), what).payload, Statement[Calibration], what)
        sensors = [sensor.regime for sensor in resolve(said.predicate.sensors)]
    return explain(policy, owner, sensors=sensors, raw_data=raw_data)
