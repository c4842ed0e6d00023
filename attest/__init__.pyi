from .kernels.dropin import AttestedKernel as AttestedKernel
from .pipeline.stages import run_pipeline as run_pipeline
from .policy import sign_policy as sign_policy
from .recording.anchors import anchor_file as anchor_file
from .recording.anchors import anchor_run as anchor_run
from .recording.packing import pack as pack
from .run import Run as Run
from .summary import summarize as summarize
