"""The examples in the README and the manual are run as they are written, and their links lead somewhere."""

import os
import re
import shlex
import subprocess
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pytest
from shop import free_address, make_events, serves, started

ROOT = Path(__file__).resolve().parents[2]
RETAIL = Path(os.environ.get("FORAGE_SHARED", ROOT.parent / "shared")) / "data/online-retail/online_retail.tsv.gz"
USUAL_ADDRESS = "127.0.0.1:8080"
# These compile the project. `tests/installs` runs the installations, and the last is what runs this test.
BUILDS = ("cargo install ", "pip install ", "pip wheel ", "maturin build ", "tests/run")


def run_shell(block: str) -> None:
    """A command that serves stays up until the end of its block, and is then sent Ctrl-C."""
    address, server = free_address(), None
    environment = {**os.environ, "FORAGE_LISTEN": address, "no_proxy": "127.0.0.1"}
    with ExitStack() as stack:
        for line in block.replace("\\\n", "").replace(USUAL_ADDRESS, address).splitlines():
            line = line.replace("cargo run --profile quick --", "forage").replace("curl ", "curl --fail-with-body ")
            if not shlex.split(line, comments=True) or line.startswith(BUILDS):
                continue
            if server is not None:
                subprocess.run(["bash", "-c", line], env=environment, check=True)
            elif serves(
                process := stack.enter_context(started(["bash", "-c", f"exec {line}"], env=environment)), address
            ):
                server = process
            else:
                assert process.returncode == 0, line
    assert server is None or server.returncode == 0


def run_page(page: str, replaced: dict[str, str] | None = None) -> dict[str, Any]:
    """Runs a page's shell and Python blocks in order, and returns Python's variables."""
    text = (ROOT / page).read_text(encoding="utf-8")
    for old, new in (replaced or {}).items():
        text = text.replace(old, new)
    blocks = re.findall(r"^```(sh|python)\n(.*?)^```", text, re.M | re.S)
    assert blocks
    variables: dict[str, Any] = {}
    for language, block in blocks:
        if language == "sh":
            run_shell(block)
        else:
            exec(compile(block, page, "exec"), variables)
    return variables


def make_retail(path: str) -> None:
    """Order lines with the real log's columns, returns, anonymous invoices and codes that are not all numbers."""
    events, random = make_events(users=600), np.random.default_rng(0)
    is_return = random.random(len(events)) < 0.02
    invoices = 536365 + events.groupby(["user_id", events["timestamp"].dt.date]).ngroup()
    codes = ["85123A", "POST", *range(22400, 22600)]
    lines = {
        "InvoiceNo": np.where(is_return, "C", "") + invoices.astype(str),
        "StockCode": [codes[item] for item in events["product_id"]],
        "Description": "THING " + events["product_id"].astype(str),
        "Quantity": np.where(is_return, -1, 1) * random.integers(1, 12, len(events)),
        "InvoiceDate": events["timestamp"],
        "UnitPrice": 0.85 + events["product_id"] % 7,
        "CustomerID": (17500 + events["user_id"]).where(events["user_id"] % 4 != 0).astype("Int64"),
        "Country": "United Kingdom",
    }
    pd.DataFrame(lines).sort_values("InvoiceDate").to_csv(path, sep="\t", index=False)


def save_retail(folder: Path, is_real: bool) -> None:
    """Online Retail or its stand-in, as the guide's orders.csv and products.csv."""
    orders = folder / "orders.csv"
    orders.symlink_to(RETAIL) if is_real else make_retail(str(orders))
    lines = pd.read_csv(RETAIL if is_real else orders, sep="\t", dtype={"InvoiceNo": str, "StockCode": str})
    products = lines[lines["Quantity"] > 0].groupby("StockCode")
    products.agg(title=("Description", "first"), price=("UnitPrice", "median")).to_csv(folder / "products.csv")


def test_the_readme(files: Path, program: Callable[[str], str]) -> None:
    program("curl")
    assert len(run_page("README.md")["recommender"].recommend(42)) == 10


def test_every_link_leads_to_a_file_and_a_heading() -> None:
    def anchors(page: Path) -> set[str]:
        headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.M)
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    pages, linked = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")], set()
    for page in pages:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
            target = (page.parent / path).resolve() if path else page
            assert target.exists() and (not anchor or anchor in anchors(target)), f"{page}: {path}#{anchor}"
            linked |= {target} if page == ROOT / "docs/README.md" else set()
    assert linked >= set(ROOT.glob("docs/*/*.md"))


def test_the_guide_to_loading_orders(files: Path, capfd: pytest.CaptureFixture[str]) -> None:
    save_retail(files, is_real=False)
    run_page("docs/guide/2-orders.md")
    assert {"precision@10", "popularity", "THING"} <= set(capfd.readouterr().out.split())


def test_the_python_page(files: Path) -> None:
    assert len(run_page("docs/reference/python.md")["slate"]) > 0


@pytest.mark.parametrize("is_real", [False, True] if RETAIL.exists() else [False])
def test_the_notebook(files: Path, is_real: bool) -> None:
    if is_real:
        Path(RETAIL.name).symlink_to(RETAIL)
    else:
        make_retail(RETAIL.name)
    found = run_page("docs/reference/notebook.md")
    hit_rate = found["accuracy"].set_index("method")["hr"]
    assert hit_rate["forage"] > 2 * hit_rate["popularity"]
    assert len(found["mailing"]) == 3 * found["orders"]["CustomerID"].nunique()
    assert (found["mailing"]["item"].map(found["products"]["price"]) < 5).all()
    assert found["before"].items != found["after"].items
