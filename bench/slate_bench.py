"""REN's exact greedy slate of 100 from 8,000 items, on one thread, against the fastest known form in NumPy."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from harness import YARDSTICKS, build, run

WEIGHTS = (0.0007, 0.005, 0.1)
HEADLINE_WEIGHT = 0.005


def compare(program: Path, weight: float) -> dict[str, Any]:
    """Runs the yardstick, and then our slate on the instance that it saved."""
    with tempfile.TemporaryDirectory() as folder:
        yardstick = [YARDSTICKS / "numpy_slate.py", "--weight", weight, "--save", folder]
        peer = run(sys.executable, *yardstick, env={"OMP_NUM_THREADS": "1"}).json()
        saved = {path.stem: np.load(path) for path in Path(folder).glob("*.npy")}
    instance = {name: saved[name].ravel().tolist() for name in ("items", "user", "impressions")}
    history = [int((saved["items"] == vector).all(axis=1).argmax()) for vector in saved["history"]]
    request = json.dumps({**instance, "history": history, "weight": weight, "picks": len(saved["slate"])})
    ours = json.loads(subprocess.run([program], input=request, stdout=subprocess.PIPE, text=True, check=True).stdout)
    return {
        "forage_ms": round(ours["ms"], 3),
        "rank_one_ms": peer["rank_one"]["ms"],
        "resolve_ms": peer["resolve"]["ms"],
        "ratio": round(peer["rank_one"]["ms"] / ours["ms"], 2),
        "exact": ours["slate"] == saved["slate"].tolist(),
    }


def main() -> None:
    program = build("slate")
    results = {weight: compare(program, weight) for weight in WEIGHTS}
    for weight, result in results.items():
        print(f"weight {weight:<7}", *(f"{name} {value}" for name, value in result.items()), sep="  ")
    print(json.dumps({**results[HEADLINE_WEIGHT], "weights": results}))


if __name__ == "__main__":
    main()
