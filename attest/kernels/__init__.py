"""Computing fidelity kernels, exactly or from shots, and signing them into a run."""

from attest.kernels.execution import KernelSigner, attest_kernel

__all__ = ["KernelSigner", "attest_kernel"]
