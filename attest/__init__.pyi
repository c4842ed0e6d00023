from .kernels.dropin import AttestedKernel as AttestedKernel
from .pipeline.stages import run_pipeline as run_pipeline
from .policy import sign_policy as sign_policy
from .run import Run as Run
