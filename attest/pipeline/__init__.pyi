from .batch_calibration import calibrate_pipeline as calibrate_pipeline
from .settings import Project as Project
from .stages import run_pipeline as run_pipeline
