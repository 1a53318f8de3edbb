"""The uniform policy's click rate on the Open Bandit Dataset: estimated from a Thompson sampler's log, and measured."""

import json

from harness import DATA, build, run


def main() -> None:
    forage, options = build(), ("--policy", "random", "--format", "json")
    bts, uniform = (
        run(forage, "estimate", DATA / "obd" / log / "men.csv.gz", *options).json() for log in ("bts", "random")
    )
    rates = {name: bts[name] for name in ("ips", "snips", "dr")} | {"measured": uniform["logged"]}
    for name, rate in rates.items():
        print(f"{name:<10}{rate['value']:.7f}  from {rate['low']:.7f} to {rate['high']:.7f}")
    print(json.dumps({**rates, "effective_sample_size": round(bts["effective_sample_size"])}))


if __name__ == "__main__":
    main()
