"""Run the benchmarks and print a Markdown table: `python -m benchmarks [NAME ...]`.

Each `bench_NAME.py` here has a `run()` that yields rows. The exit status is 1 if a target is missed.
"""

import importlib
import sys
from pathlib import Path

names = sys.argv[1:] or sorted(path.stem[6:] for path in Path(__file__).parent.glob("bench_*.py"))
missed = False
if __name__ == "__main__":
    print("| Job | Measured | Target | Met |\n|---|---|---|---|")
    for name in names:
        for row in importlib.import_module(f"benchmarks.bench_{name}").run():
            print(
                f"| {row.job} | {row.measured} | {row.target} | {'yes' if row.met else '**no**'} |",
                flush=True,
            )
            missed |= not row.met
    sys.exit(missed)
