"""What the default policy earns in each world, beside its rivals. Name rows to run only those."""

import statistics
import sys
from pathlib import Path
from typing import Any

import vowpal_wabbit
from harness import DATA, build
from worlds import MOVIES, SEEDS, Policies, Row, finish, is_no_worse, play, simulate, standard_error

RIVALS = ["greedy", "ren", "click-ucb"]
EVERYONE = ["default", *RIVALS]
PAIR = ["default", "greedy"]
PEER = "vowpal-wabbit"


def times(policies: Policies, rival: str) -> float:
    return float(policies["default"]["mean"] / policies[rival]["mean"])


def finds_new_items(policies: Policies) -> bool:
    default, greedy = policies["default"], policies["greedy"]
    is_fair = default["new_share_of_hits"] >= 0.1 and default["new_hits"] > greedy["new_hits"]
    return bool(is_fair and times(policies, "greedy") >= 1)


def leads(policies: Policies) -> bool:
    return all(is_no_worse(policies, rival) for rival in policies if rival != "default")


ROWS = [
    Row("likes", EVERYONE, "0.29", lambda p: p["default"]["mean"] >= 0.29),
    Row("kuairec", [*PAIR, "click-ucb"], "0.262", lambda p: p["default"]["mean"] >= 0.262),
    Row("jester", PAIR, "4% above the fixed list", lambda p: p["default"]["mean"] >= 1.04 * p["default"]["fixed_list"]),
    *(Row(name, EVERYONE, "no worse than any", leads) for name in ("likes-small", "likes-retail")),
    *(
        Row(name, [*PAIR, "recent-popular"], "ahead", lambda p: min(times(p, "greedy"), times(p, "recent-popular")) > 1)
        for name in ("calendar-tweets", "calendar-retail")
    ),
    *(Row(f"syn-{size}", PAIR, "final 0.80", lambda p: p["default"]["final"] >= 0.8, "final") for size in "sml"),
    *(Row(f"slates-{n}", EVERYONE[:3], "97% of greedy", lambda p: times(p, "greedy") >= 0.97) for n in (10, 100)),
    Row("releases", PAIR, "no lower, a tenth of hits new", finds_new_items),
    Row(
        "drift", [*PAIR, "click-ucb"], "10% above both", lambda p: min(times(p, "greedy"), times(p, "click-ucb")) >= 1.1
    ),
]


def against_vowpal_wabbit(forage: Path) -> dict[str, Any]:
    """Both play `likes` on one thread, in turn. Forage's rate includes its learning and the world's time."""
    ours = simulate(forage, ["likes", *MOVIES, "--threads", 1], ["default"])
    our_reward, our_rate = ours["policies"]["default"]["mean"], ours["decisions_per_second"]["default"]
    likes, items = vowpal_wabbit.read_likes(DATA / "ml-1m/events.csv.gz")
    rewards, rates = zip(
        *(vowpal_wabbit.play(likes, items, vowpal_wabbit.BEST, seed) for seed in range(SEEDS)), strict=True
    )
    reward, spread, rate = statistics.mean(rewards), standard_error(list(rewards)), statistics.mean(rates)
    print(f"\nVowpal Wabbit in likes: {reward:.3f} ± {spread:.3f} at {rate:.0f} decisions a second")
    print(f"Forage in likes: {our_reward:.3f} at {our_rate:.0f}")
    return {
        "met": our_reward > reward and our_rate >= 10 * rate,
        "mean": reward,
        "stderr": spread,
        "ratio": our_rate / rate,
    }


def main() -> None:
    names = [*(row.name for row in ROWS), PEER]
    wanted = sys.argv[1:] or names
    if not set(wanted) <= set(names):
        sys.exit(f"the rows are: {' '.join(names)}")
    forage = build()
    results = play(forage, [row for row in ROWS if row.name in wanted])
    if PEER in wanted:
        results[PEER] = against_vowpal_wabbit(forage)
    finish(results)


if __name__ == "__main__":
    main()
