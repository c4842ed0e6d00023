"""Making evidence. Three lines turn a Qiskit script into a signed run:

    with attest.Run("runs/today", key="operator.key") as run:
        isa = run.transpile(circuit, backend, optimization_level=2)
        sampler = run.wrap(SamplerV2(backend))
        result = sampler.run([(isa, values)]).result()

Make the key with `qattest key new operator`. Leaving the block seals the run; `verifier.verify` judges it.

`run.attest` signs a stage of your own, `AttestedKernel` drops in for a quantum kernel, and `run_pipeline`
runs a whole classifier from a TOML file. `attest.labels` is for those who hold or use evaluation labels,
and `sign_policy` for the owner who says what a run must show. Nothing in this package decides.
"""

import lazy_loader

import provenance as _provenance

if not hasattr(_provenance, "_allocator"):
    raise ImportError(f"{_provenance.__file__} hides qattest's package of that name. Rename it, and its imports.")
if _hidden := _provenance._shadowing(["policies", "verifier"]):
    raise ImportError(_hidden)

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
