"""The server's memory over 15 minutes of visitors who have never been seen, on top of MovieLens-1M."""

import itertools
import json
import random
import statistics
import tempfile
import time
from pathlib import Path

from harness import build
from service import Client, serving, train_movielens

MINUTES = 15
VISITS_PER_SECOND = 150


def visit(client: Client, number: int, chance: random.Random) -> None:
    """A session gets a slate, and logs in as it clicks. Every third user comes back for another."""
    user, session = f"visitor-{number}", f"session-{number}"
    slate = client.call("POST", "/v1/recommend", {"session": session})
    click = {"item": chance.choice(slate["items"])["item"], "recommendation": slate["id"], "id": f"click-{number}"}
    client.call("POST", "/v1/events", [{"user": user, "session": session, **click}])
    if number % 3 == 0:
        client.call("POST", "/v1/recommend", {"user": user})


def soak(forage: Path, directory: Path) -> dict[str, object]:
    chance, numbers, by_minute = random.Random(0), itertools.count(), list[int]()
    # Impressions time out early, so that all of the background work is in its steady state.
    with serving(forage, directory, "--skip-after", "30s") as server:
        client, started = server.client(), time.monotonic()
        for minute in range(1, MINUTES + 1):
            samples = []
            while time.monotonic() < started + 60 * minute:
                number = next(numbers)
                time.sleep(max(0, started + number / VISITS_PER_SECOND - time.monotonic()))
                visit(client, number, chance)
                if number % 50 == 0:
                    samples.append(server.memory_mb())
            by_minute.append(round(statistics.median(samples)))
            print(f"minute {minute:>2}  users {number:>7}  {by_minute[-1]} MB", flush=True)
    middle, last = statistics.mean(by_minute[5:10]), statistics.mean(by_minute[10:])
    return {"users": next(numbers), "memory_mb": by_minute, "growth": round(last / middle - 1, 3)}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        program = build()
        train_movielens(program, Path(folder))
        print(json.dumps(soak(program, Path(folder))))
