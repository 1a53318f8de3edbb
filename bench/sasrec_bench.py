"""How soon the default model reaches the HR@10 that RecTools' SASRec has on MovieLens-1M after 25 minutes."""

import argparse
import json
import sys

from harness import DATA, YARDSTICKS, build, run

EVENTS = DATA / "ml-1m" / "events.csv.gz"
THREADS, MOST_EPOCHS = 2, 12


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=1500, help="how long the peer trains")
    seconds, forage = parser.parse_args().seconds, build()
    script = YARDSTICKS / "rectools_sasrec.py"
    peer = run(sys.executable, script, EVENTS, "--seconds", seconds, "--threads", THREADS).json()

    # A run plans its learning rate for its length, so each length is a run of its own. Its time is the whole
    # command's, with reading the file and ranking the test.
    for epochs in range(1, MOST_EPOCHS + 1):
        ours = run(forage, "evaluate", EVENTS, "--epochs", epochs, "--threads", THREADS, "--format", "json")
        hr = ours.json()["methods"][0]["hr"]
        print(f"--epochs {epochs}: HR@10 {hr:.4f} in {ours.seconds:.1f} s", flush=True)
        if hr >= peer["hr@10"]:
            break
    ratio = round(peer["total_seconds"] / ours.seconds, 1) if hr >= peer["hr@10"] else None
    forage_result = {"epochs": epochs, "hr@10": hr, "seconds": round(ours.seconds, 1)}
    print(json.dumps({"peer": peer, "forage": forage_result, "ratio": ratio}))


if __name__ == "__main__":
    main()
