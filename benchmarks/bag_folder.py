"""Peak memory and time of ``nsopt cv`` on a planted folder of float32 bags.

A few instances of each positive bag are shifted, and each patient has two bags.
"""

import common  # isort: skip

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np


def plant(root, bags, instances, features):
    rng, lines = np.random.default_rng(0), ["slide,patient,label"]
    (root / "bags").mkdir()
    for number in range(bags):
        X, label = rng.standard_normal((instances, features), dtype="f4"), number // 2 % 2
        X[: label * instances // 30, :16] += 2
        np.save(root / "bags" / f"s{number}.npy", X)
        lines.append(f"s{number},p{number // 2},{label}")
    (root / "labels.csv").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    parser = common.parser(__doc__, data=False)
    parser.add_argument("--shape", nargs=3, type=int, default=[300, 1000, 256])
    with tempfile.TemporaryDirectory() as folder:
        plant(Path(folder), *parser.parse_args().shape)
        line = "-m nsopt cv bags --labels labels.csv"
        start = time.perf_counter()
        subprocess.run([sys.executable, *line.split()], cwd=folder, check=True)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20  # Linux counts in KiB
    print(f"\n{time.perf_counter() - start:.0f} s, and at most {peak:.2f} GiB")
