"""What each part of the default policy earns: the change when it is left out. Name worlds to run only those."""

import json
import statistics
import sys

from harness import build
from worlds import WORLDS, simulate, standard_error

# A part is left out only in the worlds that give it something to work on.
PARTS = {
    "likes": ["sequence", "factors", "ageing", "diversity", "uncertainty"],
    "kuairec": ["sequence", "factors", "ageing", "diversity", "uncertainty"],
    "jester": ["sequence", "factors", "dislikes", "pooling", "diversity", "uncertainty"],
    "drift": ["sequence", "factors", "streaks", "ageing", "diversity", "uncertainty"],
    "calendar-tweets": ["sequence", "factors", "streaks", "pooling", "ageing", "uncertainty"],
    "lastfm": ["sequence", "factors", "peers"],
}


def main() -> None:
    wanted = sys.argv[1:] or list(PARTS)
    if not set(wanted) <= set(PARTS):
        sys.exit(f"the worlds are: {' '.join(PARTS)}")
    forage, results = build(), {}
    for world in wanted:
        policies = simulate(forage, WORLDS[world], ["default", *(f"no-{part}" for part in PARTS[world])])["policies"]
        whole = policies["default"]["seeds"]
        results[world] = {"default": policies["default"]["mean"]}
        for part in PARTS[world]:
            changes = [without / full - 1 for without, full in zip(policies[f"no-{part}"]["seeds"], whole, strict=True)]
            change, spread = statistics.mean(changes), standard_error(changes)
            print(f"{world} without {part}: {change:+.1%} ± {spread:.1%}", flush=True)
            results[world][part] = {"change": change, "stderr": spread}
    print(json.dumps(results))


if __name__ == "__main__":
    main()
