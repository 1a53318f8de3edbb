"""Parses and imports a generated event log, beside Polars reading the same file.

`ratio` compares parsing. Polars keeps the whole table in memory; Forage streams it.
"""

import argparse
import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

from harness import build, run

ISO_FORMAT = "%Y-%m-%dT%H:%M:%SZ"


def generate(folder: Path, rows: int) -> None:
    """Writes a log in time order, with a user for every ten rows, and the same log with ISO 8601 times."""
    import numpy as np
    import polars as pl

    random = np.random.default_rng(0)
    log = pl.DataFrame(
        {
            "user_id": (random.random(rows) ** 2 * (rows // 10)).astype(np.int64),
            "item_id": (random.random(rows) ** 3 * 100_000).astype(np.int64),
            "rating": random.integers(1, 11, rows) / 2,
            "timestamp": 1_700_000_000 + np.arange(rows),
        }
    ).with_columns(pl.format("u{}", "user_id").alias("user_id"), pl.format("sku-{}", "item_id").alias("item_id"))
    log.write_csv(folder / "epoch.csv")
    log.with_columns(pl.from_epoch("timestamp")).write_csv(folder / "iso.csv", datetime_format=ISO_FORMAT)


def read_with_polars(path: Path) -> None:
    import polars as pl

    started = time.perf_counter()
    log = pl.read_csv(path)
    if log.schema["timestamp"] == pl.String:
        # Five times as fast as `try_parse_dates`.
        log = log.with_columns(pl.col("timestamp").str.to_datetime(ISO_FORMAT, cache=False))
    print(json.dumps({"events": log.height, "seconds": time.perf_counter() - started}))


def compare_parsing(parse: Path, path: Path, rows: int, repeats: int) -> dict[str, float]:
    ours = [run(parse, path) for _ in range(repeats)]
    theirs = [run(sys.executable, __file__, "--polars", path) for _ in range(repeats)]
    assert all(result.json()["events"] == rows for result in ours + theirs)
    seconds, peer_seconds = (statistics.median(result.json()["seconds"] for result in side) for side in (ours, theirs))
    return {
        "rows_per_second": round(rows / seconds),
        "polars_rows_per_second": round(rows / peer_seconds),
        "polars_peak_mb": round(theirs[0].peak_mb),
        "ratio": round(peer_seconds / seconds, 2),
    }


def time_import(forage: Path, path: Path, rows: int) -> dict[str, float]:
    """Into a new directory, and then again, when every row is known."""
    with tempfile.TemporaryDirectory() as store:
        command = (forage, "import", path, "--dir", store, "--format", "json")
        first, again = run(*command), run(*command)
        assert (first.json()["events"], again.json()["events"]) == (rows, 0)
        return {
            "import_seconds": round(first.seconds, 2),
            "import_peak_mb": round(first.peak_mb),
            "second_import_seconds": round(again.seconds, 2),
            "store_mb": round(Path(store, "forage.db").stat().st_size / 1e6),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--beside", type=Path, help="another build of forage, to import the same file")
    # A child starts with its parent's peak memory, so all that is large runs in children.
    parser.add_argument("--generate", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--polars", type=Path, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.generate:
        return generate(args.generate, args.rows)
    if args.polars:
        return read_with_polars(args.polars)

    forage, parse = build(), build("parse")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        run(sys.executable, __file__, "--generate", folder, "--rows", args.rows)
        epoch, iso = (
            compare_parsing(parse, folder / name, args.rows, args.repeats) for name in ("epoch.csv", "iso.csv")
        )
        ours = time_import(forage, folder / "epoch.csv", args.rows)
        result = {"rows": args.rows, **epoch, "iso_times": iso, **ours}
        if args.beside:
            theirs = time_import(args.beside, folder / "epoch.csv", args.rows)
            result |= {"beside": theirs, "import_ratio": round(theirs["import_seconds"] / ours["import_seconds"], 2)}
    print(json.dumps(result))


if __name__ == "__main__":
    main()
