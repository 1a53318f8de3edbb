"""What the benchmarks of `forage serve` share: a server on a free loopback port, and a client."""

import http.client
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import DATA, run

MOVIELENS = DATA / "ml-1m" / "events.csv.gz"


class RefusedError(Exception):
    """An answer other than 2xx."""


class Client:
    """One connection."""

    def __init__(self, port: int) -> None:
        self.connection = http.client.HTTPConnection("127.0.0.1", port, timeout=120)

    def send(self, method: str, path: str, body: object = None) -> bytes:
        payload = None if body is None else json.dumps(body).encode()
        self.connection.request(method, path, payload, {"Content-Type": "application/json"})
        response = self.connection.getresponse()
        answer = response.read()
        if response.status >= http.client.MULTIPLE_CHOICES:
            raise RefusedError(answer.decode())
        return answer

    def call(self, method: str, path: str, body: object = None) -> dict[str, Any]:
        answer: dict[str, Any] = json.loads(self.send(method, path, body) or "{}")
        return answer


@dataclass
class Server:
    process: subprocess.Popen[bytes]
    port: int
    log: Path

    def client(self) -> Client:
        return Client(self.port)

    def memory_mb(self) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split("VmRSS:")[1].split()[0]) / 1024

    def stop(self) -> float:
        """Stops it in good order, and returns the most memory that it ever had, in MB."""
        self.process.terminate()
        _, status, usage = os.wait4(self.process.pid, 0)
        self.process.returncode = os.waitstatus_to_exitcode(status)
        return usage.ru_maxrss / 1024

    def logged(self) -> list[dict[str, Any]]:
        return [json.loads(line) for line in self.log.read_text().split("\n")[:-1] if line.startswith("{")]

    def addresses(self) -> list[str]:
        return [line["address"] for line in self.logged() if "address" in line]


@contextmanager
def serving(forage: Path, directory: Path, *options: str) -> Iterator[Server]:
    with tempfile.NamedTemporaryFile() as log:
        command = [str(forage), "serve", "--dir", str(directory), "--listen", "127.0.0.1:0", *options]
        server = Server(subprocess.Popen(command, stderr=log), 0, Path(log.name))
        try:
            while not server.addresses() and server.process.poll() is None:
                time.sleep(0.005)
            if server.process.poll() is not None:
                raise RuntimeError(server.log.read_text())
            server.port = int(server.addresses()[0].rpartition(":")[2])
            yield server
        finally:
            server.process.terminate()
            server.process.wait()


def train_movielens(forage: Path, directory: Path) -> None:
    """More epochs would change the model's values, but not the cost of serving it."""
    run(forage, "train", MOVIELENS, "--dir", directory, "--epochs", 2)
