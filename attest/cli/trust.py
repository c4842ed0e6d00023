"""The options by which an auditor says whom to trust, and what evidence of their own they bring."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

F = TypeVar("F", bound=Callable[..., Any])


def options(*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    def apply(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


trust_options = options(
    click.option("--policy", metavar="LAYOUT", help="The signed policy."),
    click.option("--trust", metavar="OWNER.pub", multiple=True, help="The owner's key, or identity=NAME,issuer=URL."),
    click.option("--signer", metavar="OPERATOR.pub", multiple=True, help="With no policy: the run's signer."),
)

latest_option = click.option(
    "--latest", metavar="PATH", multiple=True, help="The newest label commitment, or a folder of all published."
)

# Each is a keyword of `verifier.verify`.
auditor_options = options(
    click.option("--refetch", is_flag=True, help="Fetch the jobs again from IBM Quantum, with your own account."),
    click.option("--trust-root", metavar="ROOT.json", help="A private Sigstore instance, to believe its anchors."),
    latest_option,
    click.option("--data", nargs=2, metavar="TRAIN EVALUATION", help="Raw tables, to recompute the encoding."),
    click.option("--calibration", metavar="FILE", multiple=True, help="A device's properties, or signed repeats."),
)

fleet_options = options(
    click.option(
        "--workers", type=click.IntRange(min=1), metavar="N", help="Local processes.  [default: one for each core]"
    ),
    click.option("--scheduler", metavar="ADDRESS", help="Use the Dask cluster of this scheduler."),
)
