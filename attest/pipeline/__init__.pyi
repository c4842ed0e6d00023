from .settings import Project as Project
from .stages import run_pipeline as run_pipeline
