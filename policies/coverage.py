"""How well a policy covers a run's features, predictions and labels."""

from policies.policy import Policy
from policies.regimes import Boundary, Coverage, Regime


def run_coverage(policy: Policy, watched: Regime, *, raw_data: bool = False) -> dict[Boundary, Coverage]:
    """What sensors that see `watched` cover, or else what the policy's contracts check exactly."""
    coverage = watched.coverage
    if policy.pipeline:
        coverage["prediction"] = "exact"  # recomputed from the model and the kernel
        if policy.pipeline.batch or raw_data:
            coverage["feature"] = "exact"
    if policy.evaluation and not policy.waives_reference:
        coverage["label"] = "exact"
    elif policy.evaluation and not policy.view.scoring.follows_from_matrix:
        coverage["label"] = "none"  # the sensors see M, and this result does not follow from M
    return coverage
