"""The experiments give what the command gives."""

import json
from pathlib import Path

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
