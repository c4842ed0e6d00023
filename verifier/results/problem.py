"""Whether a result answers the problem that the owner approved, from jobs that the owner accepts."""

from collections.abc import Callable, Iterator, Sequence

from policies.decision import Decision
from policies.results import Bounds, Required
from provenance.results.operators import Operator
from provenance.results.records import Derivation, Extrapolation, Measured, Subspace, Sum, method_of
from verifier.recomputation import PubRef
from verifier.results.appraisal import Known
from verifier.results.derivation import Part


def departure(
    required: Required, wanted: Operator | None, derivation: Derivation, found: Operator | None
) -> str | None:
    """How a result differs from the one that the policy requires, as a clause."""
    if (method := method_of(derivation)) not in required.methods:
        return f"its method is {method}, and the policy's is {' or '.join(required.methods)}"
    if isinstance(derivation, Measured) and required.cvar and derivation.cvar != required.cvar:
        return f"it is the CVaR at {derivation.cvar}, and the policy's is at {required.cvar}"
    tail = "max" if isinstance(derivation, Measured) and derivation.statistic == "max" else "min"
    if required.methods == ["cvar"] and tail != required.best:
        return f'it is the CVaR with best = "{tail}", and the policy has best = "{required.best}"'
    if required.molecule and not (isinstance(derivation, Subspace) and derivation.hamiltonian == required.molecule):
        return "its integrals or its numbers of electrons are not the policy's"
    if required.of and not (isinstance(derivation, Sum | Extrapolation) and derivation.of == required.of):
        return f"it is not made of {required.of}, as the policy has it"
    if isinstance(derivation, Sum) and required.of and derivation.offset != required.offset:
        return f"its offset is {derivation.offset:g}, and the policy's is {required.offset:g}"
    if wanted is None or (found and found.same(wanted)):
        return None
    if found is None:
        return "it is not a value of the policy's observable"
    word, _ = max(found.plus(wanted, -1).weights.items(), key=lambda item: abs(item[1]))
    term = " ".join(f"{letter}{qubit}" for qubit, letter in word)[:80] or "the identity"
    ours, theirs = found.weights.get(word, 0), wanted.weights.get(word, 0)
    return f"its observable is not the policy's: {term} has the coefficient {ours:.10g} in place of {theirs:.10g}"


def astray(required: Required, known: Known) -> tuple[Decision, str] | None:
    """How the states behind a result are not those that the policy names."""
    if required.one_state and len(known.states) > 1 and not known.objection:
        return "block", "its terms were measured in different states, and the policy does not set one_state = false"
    if required.one_state and len(known.gates) > 1 and not known.objection:
        return "hold", "nothing shows that its terms were measured in one state. List their circuit in the policy"
    for state in known.states:
        if required.circuit and state.source != required.circuit:
            return "block", "it was measured on another circuit than the policy names for it"
        for values in required.values[:1]:
            if state.order:
                return "hold", "its circuit takes other parameters than the approved one, whose values are fixed"
            if len(values) != len(state.values) or any(
                abs(a - b) > 1e-6 for a, b in zip(values, state.values, strict=True)
            ):
                return "block", f"it was measured at the values {list(state.values)!s:.120}, not at the policy's"
    return None


def out_of_bounds(bounds: Bounds, parts: Sequence[Part], precision: Callable[[PubRef], float]) -> Iterator[str]:
    for part in parts:
        pub, backend = part.pub, part.pub.job.record.request.backend.name
        if bounds.backends and backend not in bounds.backends:
            yield f"{pub} ran on {backend}, and the policy allows {', '.join(bounds.backends)}"
        if part.sampled and len(part.values) < (bounds.min_shots or 0):
            yield f"{pub} has {len(part.values)} shots, and the policy requires {bounds.min_shots}"
        if not part.sampled and bounds.max_precision is not None and precision(pub) > bounds.max_precision:
            yield f"{pub} has a precision of {precision(pub):g}, and the policy requires {bounds.max_precision:g}"
