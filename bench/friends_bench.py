"""What friends earn a newcomer, and what they cost a request. Name rows to run only those."""

import sys

from harness import DATA, build, run
from worlds import Policies, Row, finish, is_no_worse, play

POLICIES = ["default", "isr", "isr-equal", "linucb", "friends-popular", "popular"]


def leads(policies: Policies, floor: float) -> bool:
    hits = policies["default"]["mean"]
    return bool(hits >= floor and hits > max(policies["linucb"]["mean"], policies["friends-popular"]["mean"]))


ROWS = [
    Row("lastfm", POLICIES, "4.95 and ahead; linucb 3.7", lambda p: leads(p, 4.95) and p["linucb"]["mean"] >= 3.7),
    Row("ciao", POLICIES, "ahead", lambda p: leads(p, 0)),
    Row("filmtrust", POLICIES, "no worse than linucb", lambda p: is_no_worse(p, "linucb")),
]


def main() -> None:
    names = [*(row.name for row in ROWS), "cost"]
    wanted = sys.argv[1:] or names
    if not set(wanted) <= set(names):
        sys.exit(f"the rows are: {' '.join(names)}")
    results = play(build(), [row for row in ROWS if row.name in wanted])
    if "cost" in wanted:
        cost = run(build("friends_cost"), DATA / "ml-1m/events.csv.gz").json()
        ratios = {when: round(cost["50"][when] / cost["0"][when], 2) for when in cost["0"]}
        results["cost"] = {"met": max(ratios.values()) <= 2, "fifty_against_none": ratios, **cost}
    finish(results)


if __name__ == "__main__":
    main()
