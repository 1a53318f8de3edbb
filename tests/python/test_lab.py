"""The experiments give what the command gives."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from shop import forage_command

import forage


@pytest.mark.parametrize("split", ["last", "time"])
def test_evaluate(files: Path, events: pd.DataFrame, split: str) -> None:
    table = forage.evaluate(events, split=split, n=5, epochs=10, seed=1)
    options = f"--split {split} -n 5 --epochs 10 --seed 1 --format json"
    expected = json.loads(forage_command("evaluate", "events.csv", *options.split()))
    assert table.drop(columns="cases").to_dict("records") == expected["methods"]
    hit_rate = table.set_index("method")["hr"]
    assert hit_rate["forage"] > 3 * hit_rate["popularity"]


def test_simulate(files: Path, events: pd.DataFrame) -> None:
    table = forage.simulate(
        "likes", events, policies=["default", "random"], seeds=2, liked=8, sweeps=2, users=30, report="page.html"
    )
    options = (
        "likes --events events.csv --policy default,random --seeds 2 --liked 8 --sweeps 2 --users 30 --format json"
    )
    expected = json.loads(forage_command("simulate", *options.split()))["policies"]
    assert dict(zip(table["policy"], table["mean"], strict=True)) == {name: expected[name]["mean"] for name in expected}
    assert "<svg" in Path("page.html").read_text()


def test_simulate_refuses_what_cannot_be_played(events: pd.DataFrame) -> None:
    with pytest.raises(ValueError, match="the worlds are syn-s"):
        forage.simulate("mars")
    with pytest.raises(ValueError, match="give one with events"):
        forage.simulate("likes")
    with pytest.raises(ValueError, match="reads no events"):
        forage.simulate("syn-s", events)
    with pytest.raises(ValueError, match="policies"):
        forage.simulate("syn-s", policies=[])


def test_estimate_undoes_the_bias_of_an_outside_log(tmp_path: Path) -> None:
    random, chances, rates = np.random.default_rng(0), np.array([0.7, 0.2, 0.1]), np.array([0.3, 0.1, 0.05])
    items = random.choice(3, 20_000, p=chances)
    log = pd.DataFrame({"item": items, "click": random.random(len(items)) < rates[items], "propensity": chances[items]})
    table = forage.estimate(log, "random").set_index("estimator")
    assert table.loc["dr", "low"] < rates.mean() < table.loc["dr", "high"] < table.loc["logged", "low"]

    log.to_csv(tmp_path / "log.csv", index=False)
    expected = json.loads(forage_command("estimate", tmp_path / "log.csv", "--policy", "random", "--format", "json"))
    assert table["click_rate"].to_dict() == {name: expected[name]["value"] for name in table.index}


def test_estimate_reads_a_recommender_s_own_slates(own: forage.Recommender) -> None:
    with pytest.raises(ValueError, match="no impressions"):
        forage.estimate(own)
    for user in range(200):
        slate = own.recommend(user, 5, track=True)
        own.feedback(slate, slate.items[:1])
    assert slate.to_pandas()["probability"].between(0, 1, inclusive="right").all()
    rates = forage.estimate(own).set_index("estimator")["click_rate"]
    assert rates["logged"] == pytest.approx(0.2)
    assert rates["snips"] == pytest.approx(0.2, abs=0.03)
