"""Three replicas on one PostgreSQL, with MovieLens-1M. The database and the load share their cores.

The database is Debian's, with its default settings, so every commit waits for the disk.
"""

import argparse
import json
import os
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

from harness import build, run
from service import serving, train_movielens

REPLICAS = 3
SECONDS = 8
CONNECTIONS = {"recommend": 4, "events": 8}
NOBODY = 65_534


@contextmanager
def postgres() -> Iterator[str]:
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        # It refuses to run as root.
        owner = os.geteuid() or NOBODY
        os.chown(folder, owner, -1)

        def call(program: str, *arguments: str) -> None:
            command = [str(programs / program), "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=owner, check=True, stdout=subprocess.DEVNULL)

        call("initdb", "-U", "forage", "-A", "trust", "--no-locale")
        call("pg_ctl", "-o", f"-p {port} -k .", "-l", "log", "start")
        try:
            yield f"postgres://forage@127.0.0.1:{port}/postgres"
        finally:
            call("pg_ctl", "stop")


def measure(forage: Path, load: Path) -> dict[str, float]:
    figures = {}
    with tempfile.TemporaryDirectory() as folder, postgres() as url, ExitStack() as stack:
        train_movielens(forage, Path(folder))
        figures["move_seconds"] = round(run(forage, "move", "--dir", folder, "--database", url).seconds, 2)
        ports = [stack.enter_context(serving(forage, Path(folder), "--database", url)).port for _ in range(REPLICAS)]
        time.sleep(5)
        for mode, connections in CONNECTIONS.items():
            with ThreadPoolExecutor(REPLICAS) as pool:
                loads = [pool.submit(run, load, mode, port, connections, SECONDS) for port in ports]
            results = [done.result().json() for done in loads]
            figures[f"{mode}_per_second"] = sum(result["per_second"] for result in results)
            figures[f"{mode}_p99_ms"] = round(max(result["p99_ms"] for result in results), 1)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--beside", type=Path, help="another build of forage, to run afterwards")
    beside, load = parser.parse_args().beside, build("load")
    ours = measure(build(), load)
    if not beside:
        return print(json.dumps(ours))
    theirs = measure(beside, load)
    ratio = round(ours["events_per_second"] / theirs["events_per_second"], 2)
    print(json.dumps({**ours, "beside": theirs, "events_ratio": ratio}))


if __name__ == "__main__":
    main()
