"""The commands of the migration guide, on a made-up shop in the shape of each system's export."""

from collections.abc import Callable
from pathlib import Path

import pandas as pd
from shop import all_users, forage_command, make_items, successor
from test_documents import run_page

# Gorse and Shopify have taken this item off sale, and in Personalize nobody watches it for long.
UNWANTED = 21


def write_gorse(events: pd.DataFrame, items: pd.DataFrame) -> None:
    feedback = {
        "FeedbackType": events["event_type"].map({"click": "star", "purchase": "like"}),
        "UserId": events["user_id"].astype(str),
        "ItemId": events["product_id"].astype(str),
        "Timestamp": events["timestamp"].dt.strftime("%Y-%m-%dT%H:%M:%SZ"),
        "Comment": "",
    }
    liked = pd.DataFrame(feedback)
    pd.concat([liked.assign(FeedbackType="read"), liked]).to_json("feedback.jsonl", orient="records", lines=True)
    catalogue = {
        "ItemId": items["product_id"].astype(str),
        "IsHidden": items["product_id"] == UNWANTED,
        "Categories": [["books" if item < 60 else "music"] for item in items["product_id"]],
        "Labels": items["tags"],
        "Comment": items["title"],
    }
    pd.DataFrame(catalogue).to_json("items.jsonl", orient="records", lines=True)


def write_personalize(events: pd.DataFrame, items: pd.DataFrame) -> None:
    interactions = {
        "USER_ID": events["user_id"],
        "ITEM_ID": events["product_id"],
        "TIMESTAMP": events["timestamp"].astype("datetime64[s]").astype(int),
        "EVENT_TYPE": "watch",
        "EVENT_VALUE": (events["product_id"] == UNWANTED).map({True: 0.1, False: 0.9}),
        "IMPRESSION": [f"{item}|{(item + 50) % len(items)}" for item in events["product_id"]],
    }
    Path("interactions").mkdir()
    for part, rows in pd.DataFrame(interactions).groupby(events["user_id"] % 2):
        rows.to_csv(f"interactions/part-{part:05}.csv", index=False)
    genres = ["Comedy|Drama" if item < 60 else "Action" for item in items["product_id"]]
    pd.DataFrame({"ITEM_ID": items["product_id"], "GENRES": genres}).to_csv("personalize-items.csv", index=False)


def write_shopify(events: pd.DataFrame, items: pd.DataFrame) -> None:
    order = events.groupby(["user_id", events["timestamp"].dt.date]).ngroup()
    lines = {
        "Name": "#" + (1001 + order).astype(str),
        "Email": "customer" + events["user_id"].astype(str) + "@example.com",
        "Financial Status": (order % 20 == 0).map({True: "refunded", False: "paid"}).where(~order.duplicated()),
        "Created at": events["timestamp"].dt.strftime("%Y-%m-%d %H:%M:%S -0500"),
        "Lineitem quantity": 1,
        "Lineitem name": "Thing " + events["product_id"].astype(str),
        "Lineitem sku": "SKU-" + events["product_id"].astype(str),
    }
    pd.DataFrame(lines).to_csv("orders_export.csv", index=False)
    products = {
        "Handle": "thing-" + items["product_id"].astype(str),
        "Title": items["title"],
        "Variant SKU": "SKU-" + items["product_id"].astype(str),
        "Variant Price": items["price"],
        "Status": (items["product_id"] == UNWANTED).map({True: "draft", False: "active"}),
    }
    pd.DataFrame(products).to_csv("products_export.csv", index=False)


def test_each_export_leads_to_good_slates(files: Path, events: pd.DataFrame, program: Callable[[str], str]) -> None:
    program("curl")
    for write in (write_gorse, write_personalize, write_shopify):
        write(events, make_items())
    run_page("docs/reference/migrating.md")

    wanted = events.groupby("user_id")["product_id"].last().map(successor)
    for dir in ("from-gorse", "from-personalize", "from-shopify"):
        slates = all_users(dir, "--explore", 0)
        users, items = (slates[key].str.extract(r"(\d+)")[0].astype(int) for key in ("user", "item"))
        assert (items == users.map(wanted)).sum() > 0.6 * len(wanted), dir
        assert dir == "from-personalize" or UNWANTED not in set(items), dir

    forage_command("export", "--dir", "from-personalize", "stored")
    watches = pd.read_json("stored/events.jsonl", lines=True)
    assert watches["is_liked"].equals(watches["item"] != UNWANTED)
