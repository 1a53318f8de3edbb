"""Kills the server at random moments, under writes and during training, and then counts what it has.

A batch whose answer was lost is sent again after the restart, as an application would. Every event has a value of its
own, so the export shows exactly which are missing and which are there twice.
"""

import http.client
import json
import random
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from harness import build, run
from service import Client, serving

WRITERS = 4
BATCH = 20
USERS = 300
ITEMS = 200
LONGEST_LIFE = 0.6


@dataclass
class Writer:
    number: int
    acknowledged: int = 0

    def values(self, batch: int) -> range:
        first = (batch * WRITERS + self.number) * BATCH
        return range(first, first + BATCH)

    def send_next(self, client: Client) -> None:
        values = self.values(self.acknowledged)
        batch = [{"user": value % USERS, "item": value // 7 % ITEMS, "value": value, "id": value} for value in values]
        client.call("POST", "/v1/events", batch)
        self.acknowledged += 1

    def send_until_killed(self, client: Client) -> None:
        try:
            while True:
                self.send_next(client)
                time.sleep(0.02)
        except (OSError, http.client.HTTPException):
            return


def crash(forage: Path, kills: int, seed: int) -> dict[str, int]:
    chance, writers, during_training = random.Random(seed), [Writer(number) for number in range(WRITERS)], 0
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(WRITERS) as pool:
        directory = Path(folder, "shop")
        for life in range(kills + 1):
            with serving(forage, directory, "--retrain-every", "1s") as server:
                client = server.client()
                for writer in writers:
                    writer.send_next(client)
                if not client.call("POST", "/v1/recommend", {"user": "newcomer"})["items"]:
                    raise RuntimeError(f"start {life} recommends nothing")
                if life < kills:
                    sending = [pool.submit(writer.send_until_killed, server.client()) for writer in writers]
                    time.sleep(chance.uniform(0, LONGEST_LIFE))
                    server.process.kill()
                    for writer_at_work in sending:
                        writer_at_work.result()
                    during_training += server.logged()[-1]["message"] == "training started"
        run(forage, "export", "--dir", directory, Path(folder, "out"))
        with Path(folder, "out", "events.jsonl").open() as lines:
            stored = Counter(int(json.loads(line)["value"]) for line in lines)
    sent = {value for writer in writers for batch in range(writer.acknowledged) for value in writer.values(batch)}
    return {
        "kills": kills,
        "during_training": during_training,
        "acknowledged": len(sent),
        "lost": len(sent - stored.keys()),
        "doubled": stored.total() - len(stored),
    }


if __name__ == "__main__":
    result = crash(build(), kills=100, seed=0)
    print(json.dumps(result))
    sys.exit(result["lost"] + result["doubled"] > 0)
