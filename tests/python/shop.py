"""A made-up shop whose answer is known, and ways to run the `forage` command on it."""

import io
import json
import signal
import socket
import subprocess
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pandas as pd

ITEMS, AISLE = 120, 20
PATIENCE = 120


def successor(item: int) -> int:
    """What a customer usually takes after `item`: the next thing in its aisle."""
    return item - item % AISLE + (item + 1) % AISLE


def make_events(users: int = 400, seed: int = 0) -> pd.DataFrame:
    random, rows = np.random.default_rng(seed), []
    for user in range(users):
        item, when = random.integers(ITEMS), pd.Timestamp("2026-01-01") + pd.Timedelta(hours=random.integers(2000))
        for _ in range(random.integers(5, 14)):
            rows.append((user, item, when, "purchase" if random.random() < 0.2 else "click"))
            item = successor(item) if random.random() < 0.9 else random.integers(ITEMS)
            when += pd.Timedelta(minutes=random.integers(2, 500))
    return pd.DataFrame(rows, columns=["user_id", "product_id", "timestamp", "event_type"])


def make_items() -> pd.DataFrame:
    ids = np.arange(ITEMS)
    return pd.DataFrame(
        {
            "product_id": ids,
            "title": [f"Thing {item}" for item in ids],
            "category": [f"aisle {item // AISLE}" for item in ids],
            "price": 1.5 + ids % 50,
            "tags": [["sale", "red, dark"] if item % 3 == 0 else ["new"] for item in ids],
        }
    )


def make_friends(users: int = 400) -> pd.DataFrame:
    edges = [(user, (user * 7 + step) % users) for user in range(0, users, 2) for step in (1, 2, 3)]
    return pd.DataFrame([*edges, ("newcomer", 0), ("newcomer", 2)], columns=["user", "friend"])


def forage_command(*arguments: object) -> str:
    return subprocess.run(["forage", *map(str, arguments)], check=True, stdout=subprocess.PIPE, text=True).stdout


def all_users(dir: object, *options: object) -> pd.DataFrame:
    """What the command recommends."""
    text = forage_command("recommend", "--dir", dir, "--all-users", "--format", "csv", *options)
    return pd.read_csv(io.StringIO(text), dtype={"user": str, "item": str})


def assert_same_slates(left: pd.DataFrame, right: pd.DataFrame) -> None:
    columns = ["user", "rank", "item", "score", "relevance", "diversity", "uncertainty", "friends"]
    left, right = (frame[columns].sort_values(["user", "rank"], ignore_index=True) for frame in (left, right))
    assert len(left) > 0
    pd.testing.assert_frame_equal(left, right, check_dtype=False, rtol=1e-4, atol=1e-7)


def free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"127.0.0.1:{server.getsockname()[1]}"


def call(address: str, path: str, body: object = None, method: str | None = None, key: str | None = None) -> bytes:
    """By default a POST if there is a body, and otherwise a GET."""
    data = None if body is None else json.dumps(body).encode()
    headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {key}"} if key else {})
    request = urllib.request.Request(f"http://{address}{path}", data, headers, method=method)
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=PATIENCE) as response:
        return response.read()


def serves(process: subprocess.Popen, address: str) -> bool:
    """Waits until the process is ready at `address`, or has ended."""
    deadline = time.monotonic() + PATIENCE
    while process.poll() is None:
        assert time.monotonic() < deadline, f"{process.args} neither ended nor served"
        try:
            call(address, "/readyz")
            return True
        except OSError:
            time.sleep(0.05)
    return False


@contextmanager
def started(
    arguments: list[str], stop: signal.Signals = signal.SIGINT, **options: object
) -> Iterator[subprocess.Popen]:
    """A process that is sent `stop` at the end, if it is still running."""
    # A test run in the background ignores Ctrl-C, and a child would inherit that.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    process = subprocess.Popen(arguments, **options)
    signal.signal(signal.SIGINT, previous)
    try:
        yield process
        process.send_signal(stop)
        process.wait(PATIENCE)
    finally:
        process.kill()
        process.communicate()
