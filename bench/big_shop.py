"""A made-up log of any size, with the skew and structure of a large shop's.

Items belong to topics, and both topics and the items within one are popular by a power law. A user has three topics,
keeps to one for a run of events, and often takes the item that goes with their last. Histories have log-normal lengths.

With several facets, the catalogue is divided into topics in that many unrelated ways, and each of a user's topics is
of one of them. An item then belongs with several groups of others, and a model's vectors form no clean clusters.
"""

from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

EVENTS_A_USER = 50
TOPIC = 500
YEAR = 365 * 86_400


def power_law(random: np.random.Generator, choices: int, count: int, exponent: float) -> NDArray[np.int32]:
    shares = np.cumsum(np.arange(1, choices + 1) ** -exponent)
    return np.searchsorted(shares / shares[-1], random.random(count)).astype(np.int32)


def write(folder: Path, size: int, seed: int = 0, facets: int = 1, people: int | None = None) -> None:
    """Writes events.csv and items.csv, for `size` items and as many users, or else for this many `people`."""
    people = people or size
    random, topics, events = np.random.default_rng(seed), size // TOPIC, people * EVENTS_A_USER
    activity = random.lognormal(0, 1, people)
    lengths = 2 + random.multinomial(events - 2 * people, activity / activity.sum())
    users = np.repeat(np.arange(people, dtype=np.int32), lengths)

    interests = power_law(random, topics, 3 * people, 0.7).reshape(people, 3)
    runs = np.cumsum(random.random(events) < 1 / 6)
    interest = random.choice(3, runs[-1] + 1, p=[0.6, 0.3, 0.1]).astype(np.int8)[runs]
    topic = interests[users, interest]
    strays = random.random(events) < 0.1
    topic[strays] = power_law(random, topics, int(strays.sum()), 0.7)
    rank = power_law(random, TOPIC, events, 0.9)
    follows = np.flatnonzero((random.random(events - 1) < 0.3) & (topic[1:] == topic[:-1])) + 1
    rank[follows] = (rank[follows - 1] + 1) % TOPIC

    names = random.permutation(size).astype(np.int32)
    starts = np.repeat(np.cumsum(lengths) - lengths, lengths)
    times = 1_700_000_000 + (np.arange(events) - starts + random.random(people)[users]) * (YEAR / lengths)[users]
    orders = np.stack([names, *(np.random.default_rng([seed, at]).permutation(names) for at in range(1, facets))])
    items = orders[(users + interest) % facets, topic * TOPIC + rank]
    log = pl.DataFrame({"user": users, "item": items, "time": times.astype(np.int64)})
    log.sort("time", maintain_order=True).write_csv(folder / "events.csv")

    catalogue = pl.DataFrame(
        {
            "item": names,
            "category": np.arange(size) // TOPIC // 10,
            "brand": random.integers(5000, size=size),
            "price": random.integers(1, 200, size=size),
        }
    )
    catalogue.sort("item").with_columns(
        title=pl.format("Product number {}", "item"),
        category=pl.format("category-{}", "category"),
        brand=pl.format("brand-{}", "brand"),
    ).write_csv(folder / "items.csv")


if __name__ == "__main__":
    import sys

    write(Path(sys.argv[1]), int(sys.argv[2]), 0, *map(int, sys.argv[3:]))
