"""What tests share. A test imports the product, its libraries and this package, and nothing else of the project."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SECRET = Path(__file__).with_name("split.secret").read_bytes()
