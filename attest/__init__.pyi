from .kernels.dropin import AttestedKernel as AttestedKernel
from .run import Run as Run
