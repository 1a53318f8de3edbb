"""Checks a running server against its own OpenAPI document, with schemathesis."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import build
from service import serving

# A schema cannot say that a filter must parse or that a time must be a date, so a request that fits it may be refused.
INAPPLICABLE = "positive_data_acceptance"
KEYS = {"app": "app-0123456789abcdef", "operator": "operator-0123456789abcdef"}


def check(forage: Path, examples: int) -> bool:
    keys = ["--app-keys", KEYS["app"], "--operator-keys", KEYS["operator"]]
    with tempfile.TemporaryDirectory() as folder, serving(forage, Path(folder, "shop"), *keys) as server:
        command = [
            *(str(Path(sys.executable).with_name("schemathesis")), "run"),
            f"http://127.0.0.1:{server.port}/openapi.json",
            *("--header", f"Authorization: Bearer {KEYS['operator']}"),
            *("--checks", "all", "--exclude-checks", INAPPLICABLE),
            *("--max-examples", str(examples), "--seed", "0"),
        ]
        return subprocess.run(command, cwd=folder, check=False).returncode == 0


if __name__ == "__main__":
    passed = check(build(), examples=25)
    print(json.dumps({"passed": passed}))
    sys.exit(not passed)
