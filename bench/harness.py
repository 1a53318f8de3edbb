"""What the benchmarks share: paths, building, and running a program for its JSON."""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
SHARED = Path(os.environ.get("FORAGE_SHARED", ROOT.parent / "shared"))
DATA = SHARED / "data"
YARDSTICKS = SHARED / "yardsticks"


@dataclass
class Run:
    """A finished program."""

    stdout: str
    seconds: float
    peak_mb: float

    def json(self) -> dict[str, Any]:
        result: dict[str, Any] = json.loads(self.stdout.splitlines()[-1])
        return result


def build(example: str | None = None) -> Path:
    """Builds the `forage` binary, or one of the workspace's examples, and returns its path."""
    target = ["--example", example] if example else ["--bin", "forage"]
    command = ["cargo", "build", "--release", "--message-format=json-render-diagnostics", "--workspace", *target]
    messages = subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout
    return Path([path for line in messages.splitlines() if (path := json.loads(line).get("executable"))][-1])


def install_wheel() -> None:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([sys.executable, "-m", "maturin", "build", "--release", "--out", folder], cwd=ROOT, check=True)
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--force-reinstall", "--no-deps"]
        subprocess.run([*pip, *Path(folder).glob("*.whl")], check=True)


def run(*command: object, env: dict[str, str] | None = None) -> Run:
    """Runs a program to its end, measuring its wall time and peak memory."""
    with tempfile.TemporaryFile("w+") as stdout:
        started = time.perf_counter()
        child = subprocess.Popen([str(part) for part in command], stdout=stdout, env={**os.environ, **(env or {})})
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - started
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode:
            raise subprocess.CalledProcessError(child.returncode, child.args)
        stdout.seek(0)
        return Run(stdout.read(), seconds, usage.ru_maxrss / 1024)
