import copy
from pathlib import Path

import pandas as pd
import pytest
from shop import make_events, make_friends, make_items

import forage


@pytest.fixture(scope="session")
def events() -> pd.DataFrame:
    return make_events()


@pytest.fixture(scope="session")
def trained(events: pd.DataFrame) -> forage.Recommender:
    """For tests that change nothing."""
    return forage.Recommender(verbose=False).fit(events, items=make_items(), friends=make_friends(), epochs=20)


@pytest.fixture
def own(trained: forage.Recommender) -> forage.Recommender:
    return copy.deepcopy(trained)


@pytest.fixture
def files(events: pd.DataFrame, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    """The working directory, with the shop as events.csv, items.csv and friends.csv."""
    items = make_items()
    items.assign(tags=items["tags"].str.join("|")).to_csv(tmp_path / "items.csv", index=False)
    events.to_csv(tmp_path / "events.csv", index=False)
    make_friends().to_csv(tmp_path / "friends.csv", index=False)
    monkeypatch.chdir(tmp_path)
    return tmp_path
