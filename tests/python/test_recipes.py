"""The requests of docs/reference/recipes.md are sent as they are written, and Python's calls give the same rows."""

import json
import os
import re
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest
from shop import call, free_address, make_events, serves, started

import forage

PAGE = Path(__file__).resolve().parents[2] / "docs/reference/recipes.md"
OUT_OF_STOCK = "5"


@pytest.fixture
def recommender(tmp_path):
    events = make_events(users=300).assign(type="purchase")
    events["user_id"] = events["user_id"].astype(str).replace(str(events["user_id"].iloc[0]), "ann")
    ids = pd.Series(range(200))
    fields = {"title": "Thing " + ids.astype(str), "category": ["tea", "mug"] * 100, "price": ids % 30 + 1}
    items = pd.DataFrame({"item": ids, **fields, "in_stock": ids != int(OUT_OF_STOCK), "on_sale": ids % 9 == 0})
    return forage.Recommender(tmp_path / "shop").fit(events, items=items, effort="quick")


@pytest.mark.usefixtures("recommender")
def test_every_recipe_fills_its_row(tmp_path):
    address, answers = free_address(), []
    recipes = re.findall(r"^```http\n(\w+) (\S+)\n(.*?)^```", PAGE.read_text(encoding="utf-8"), re.M | re.S)
    # A copy, because this process has the directory open.
    forage.Recommender.open(tmp_path / "shop").save(tmp_path / "served")
    with started(
        ["forage", "serve", "--dir", tmp_path / "served"], env={**os.environ, "FORAGE_LISTEN": address}
    ) as server:
        assert serves(server, address)
        for method, path, body in recipes:
            answers.append(json.loads(call(address, path, json.loads(body or "null"), method)))
    rows = [row for answer in answers for row in answer.get("rows", [answer]) if "items" in row]
    assert len(rows) == 12
    assert all(row["items"] and OUT_OF_STOCK not in [entry["item"] for entry in row["items"]] for row in rows)
    assert set(rows[0]["items"][0]["fields"]) == {"title", "price"}
    assert rows[4]["items"][0]["item"] == "7"
    assert len(answers[-1]["users"]) == 20


def test_python_has_scenarios_pages_and_audiences(recommender):
    recommender.put_scenario("sale", n=3, pin={7: 2}, quota={"on_sale": 2})
    slate = recommender.recommend("ann", scenario="sale", fields=["on_sale"])
    assert slate.items[1] == "7"
    assert slate.fields == [{"on_sale": True}, {"on_sale": False}, {"on_sale": True}]
    table = pa.table(recommender.recommend(["ann"], scenario="sale", fields=["on_sale", "title"]))
    assert table["on_sale"].to_pylist() == ["true", "false", "true"]
    assert list(recommender.scenarios()) == ["sale"]
    first, second = recommender.recommend_page([{"kind": "similar"}, {"kind": "together"}], "ann", anchor=[7])
    assert len({*first, *second, "7"}) == 21
    assert first.because[0] == "7"
    assert "because" not in table.column_names
    explained = pa.table(recommender.recommend(["ann"], kind="similar", anchor=[7], explain=True))
    assert explained["because"].to_pylist() == first.because
    assert len(recommender.audience(7, n=5)) == 5
