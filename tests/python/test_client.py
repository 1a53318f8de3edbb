"""The HTTP client, against the server."""

import json
import urllib.request
from collections.abc import Iterator
from datetime import date, datetime
from http.client import IncompleteRead
from pathlib import Path
from typing import Any

import pandas as pd
import pytest
from shop import call, free_address, serves, started

from forage import Client, Recommender, ServerError


@pytest.fixture
def address(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Iterator[str]:
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    address = free_address()
    with started(["forage", "serve", "--dir", str(tmp_path), "--listen", address]) as process:
        assert serves(process, address)
        Client(f"http://{address}").put_items({"item": item, "price": item} for item in range(1500))
        yield address


def test_it_takes_the_rules_as_a_recommender_does(address: str) -> None:
    client = Client(f"http://{address}/")
    client.put_scenario("a/b", 3, filter="price < 10", pin={7: 1}, quota={"price = 2": 1}, boost={"price = 5": 1000})
    assert list(client.scenarios()) == ["a/b"]
    slate = client.recommend("ann", scenario="a/b", fields=("price",), exclude=range(2), explore=0)
    assert (slate.items[0], slate.fields[0], set(slate)) == ("7", {"price": 7}, {"7", "2", "5"})
    assert set(client.recommend("ann", scenario="a/b", after=slate.id)).isdisjoint(slate)
    assert client.observe(user="ann", item=7, recommendation=slate.id, time=datetime(2026, 1, 2, 3)) == 1
    assert b"2026-01-02T03:00:00" in call(address, "/v1/users/ann")
    recent, rest = client.recommend_page([{"kind": "recent"}, {"candidates": [7, 1499]}], "ann")
    assert (recent.items, rest.items) == (["7"], ["1499"])

    client.delete_scenario("a/b")
    with pytest.raises(ServerError, match="a/b") as refusal:
        client.recommend(scenario="a/b")
    assert (refusal.value.status, refusal.value.field) == (404, "scenario")
    with pytest.warns(UserWarning, match="not in the catalogue"):
        client.observe([{"user": "ann", "item": "/p/tea"}])


def test_a_date_is_a_filter_value_and_an_outside_arm_is_named(address: str, tmp_path: Path) -> None:
    client = Client(f"http://{address}")
    client.put_items({"item": day, "added": f"2026-01-0{day}"} for day in (1, 3))
    call(address, "/v1/experiments", {"arms": ["old=external:50", "new=default:50"]})
    for engine in (client, Recommender.open(tmp_path)):
        rules = {"filter": "added > :day", "filter_values": {"day": date(2026, 1, 2)}, "track": False}
        slates = [engine.recommend(user, **rules) for user in range(1, 30)]
        assert {(slate.arm, *slate) for slate in slates} == {("old",), ("new", "3")}


@pytest.mark.parametrize("failure", [ConnectionResetError(), IncompleteRead(b"")])
def test_an_event_whose_answer_was_lost_counts_once(
    address: str, monkeypatch: pytest.MonkeyPatch, failure: Exception
) -> None:
    urlopen = urllib.request.urlopen

    def lose(*arguments: Any, **options: Any) -> None:
        monkeypatch.setattr(urllib.request, "urlopen", urlopen)
        urlopen(*arguments, **options).close()
        raise failure

    monkeypatch.setattr(urllib.request, "urlopen", lose)
    Client(f"http://{address}").observe(user="ann", item=1)
    assert call(address, "/v1/users/ann").count(b'"item"') == 1


def test_it_sends_tables_as_a_recommender_reads_them_and_takes_events_back(address: str) -> None:
    client = Client(f"http://{address}")
    ratings = pd.DataFrame({"who": ["ann", "ann", "bot"], "movieId": [1.0, 2.0, 1.0], "rating": [5, 1, 5]})
    assert client.observe(ratings, columns={"user": "who"}) == 3
    client.add(
        items=pd.DataFrame({"sku": ["tea"], "price": [-1]}),
        friends=pd.DataFrame({"user": ["ann"], "friend": ["bob"]}),
        users=pd.DataFrame({"user": ["ann"], "country": ["FR"]}),
    )
    ann = json.loads(call(address, "/v1/users/ann"))
    assert [(event["item"], event["liked"]) for event in ann["events"]] == [("1", True), ("2", False)]
    assert ann["attributes"] == {"country": "FR"}
    nearest = client.similar(1, filter="price < :most", filter_values={"most": 0})
    assert nearest[["rank", "item"]].values.tolist() == [[1, "tea"]]

    assert client.forget(user="bot", since=datetime(2020, 1, 1), dry_run=True)["events"] == 1
    assert [client.forget(user="bot")["events"] for _ in range(2)] == [1, 0]


def test_feedback_answers_a_whole_slate(address: str) -> None:
    client = Client(f"http://{address}")
    slate = client.recommend(session="s", n=3, candidates=[4, 5, 6])
    with pytest.raises(ValueError, match="'7' was not recommended"):
        client.feedback(slate, [7])
    client.feedback(slate, [5.0])
    row = json.loads(call(address, "/v1/stats?span=hour&by=placement"))["rows"][0]
    assert (row["impressions"], row["clicks"]) == (3, 1)
    client.feedback(client.recommend("ann"))
    with pytest.raises(ValueError, match="not recorded"):
        client.feedback(client.recommend("ann", track=False))
