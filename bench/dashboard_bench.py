"""How long each page takes with 10 million logged impressions on MovieLens-1M, and how soon the demo is usable."""

import json
import subprocess
import tempfile
import time
import urllib.request
from pathlib import Path

from harness import build, run
from service import serving, train_movielens

SLATES = 1_000_000
PAGES = ("/", "/?span=month", "/users", "/users?id=4169", "/items", "/items?id=2858", "/experiments", "/health")
ARMS = ("--arm", "control=greedy:50", "--arm", "curious=default:50")


def milliseconds(address: str) -> float:
    started = time.perf_counter()
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(address) as page:
        page.read()
    return 1000 * (time.perf_counter() - started)


def demo_seconds(forage: Path) -> float:
    """From the command to a shop page with recommendations on it."""
    started = time.perf_counter()
    with subprocess.Popen([forage, "demo", "--listen", "127.0.0.1:0"], stdout=subprocess.PIPE, text=True) as demo:
        try:
            milliseconds(next(iter(demo.stdout or ())).split()[-1])
            return time.perf_counter() - started
        finally:
            demo.terminate()


def main() -> None:
    forage, load, slates = build(), build("load"), 0
    with tempfile.TemporaryDirectory() as folder:
        train_movielens(forage, Path(folder))
        with serving(forage, Path(folder), *ARMS) as server:
            while slates < SLATES:
                slates += run(load, "recommend", server.port, 16, 10).json()["count"]
                run(load, "events", server.port, 1, 0.02)
            pages = {
                page: max(milliseconds(f"http://127.0.0.1:{server.port}{page}") for _ in range(5)) for page in PAGES
            }
    for page, slowest in pages.items():
        print(f"{page:<18}{slowest:6.1f} ms, the slowest of 5")
    slowest_ms = round(max(pages.values()), 1)
    print(
        json.dumps(
            {"impressions": 10 * slates, "slowest_ms": slowest_ms, "demo_seconds": round(demo_seconds(forage), 2)}
        )
    )


if __name__ == "__main__":
    main()
