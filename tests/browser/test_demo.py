"""The demo's shop, in headless Chromium."""

import json
import re

import pytest
from pages import PHONE, running
from playwright.sync_api import expect
from shop import call


def recommended(page):
    return page.locator("#recommended .good button")


def on_the_shelf(page):
    return page.locator("#shelves .good button:visible")


def enter_the_shop(page, address):
    page.goto(f"http://{address}/shop")
    expect(recommended(page)).to_have_count(6)


def name_of_the_visitor(page):
    return page.get_by_role("link", name="all that is known").get_attribute("href").partition("id=")[2]


def test_a_visitors_clicks_change_their_recommendations(page, demo):
    enter_the_shop(page, demo)
    expect(page.locator(".simulated")).to_contain_text("Simulated")
    page.locator("#shelves").get_by_role("button", name="music", exact=True).click()
    clicked, before = [], recommended(page).locator("b").all_inner_texts()
    for shelf in range(3):
        good = on_the_shelf(page).nth(shelf)
        clicked.append(good.locator("b").inner_text())
        good.click()
        expect(page.locator(".trail li")).to_have_text(clicked)
    # How many there are depends on how far the simulated visitors have got, so a seeded test of them counts that.
    music = recommended(page).filter(has_text="music").locator("b").all_inner_texts()
    assert set(music) - set(before)

    chosen = recommended(page).first.locator("b").inner_text()
    slate = page.get_by_role("link", name="See the scores").get_attribute("href")
    recommended(page).first.click()
    expect(page.locator(".trail li")).to_have_text([*clicked, chosen])
    assert chosen not in recommended(page).locator("b").all_inner_texts()
    page.get_by_role("link", name="all that is known").click()
    expect(page.locator("#history")).to_contain_text(chosen)
    page.goto(f"http://{demo}{slate}")
    expect(page.locator("#logged tr", has_text=chosen)).to_contain_text("clicked")


def test_a_product_page_leads_to_a_basket_and_an_order_to_revenue(page, demo):
    page.goto(f"http://{demo}/shop/product?id=classic-tent")
    expect(page.locator("#similar .good")).to_have_count(6)
    similar, together = (page.locator(f"#{row} .good").all_inner_texts() for row in ("similar", "together"))
    assert sum("Tent" in good for good in similar) >= 2
    assert sum("camping" in good for good in together) >= 3
    assert not set(similar) & set(together)
    page.get_by_role("button", name="Add to basket").click()
    expect(page.locator("#lines tbody a")).to_have_text(["Classic Tent"])

    addition = page.locator("#basket .good").first
    title, price = addition.locator("b").inner_text(), float(addition.inner_text().partition("£")[2])
    addition.click()
    expect(page.locator("#recent, #similar, #together").get_by_text("Classic Tent")).to_have_count(1)
    page.get_by_role("button", name="Add to basket").click()
    expect(page.locator("#lines tbody a")).to_have_text(["Classic Tent", title])
    page.get_by_role("button", name="Remove").first.click()
    page.get_by_role("button", name=f"Order for £{price:.2f}").click()
    expect(page.locator("#again .good b")).to_have_text([title])
    rows = {row["name"]: row for row in json.loads(call(demo, "/v1/stats"))["rows"]}
    assert (rows["public-basket"]["orders"], rows["public-basket"]["revenue"]) == (1, price)


def test_only_the_demos_own_pages_may_use_its_key(page, demo):
    enter_the_shop(page, demo)
    address = f"http://{demo}/v1/browser/recommend?key={page.locator('#shop').get_attribute('data-key')}"
    body = json.dumps({"session": f"web-{'0' * 32}", "rows": [{"scenario": "public-home"}]})
    for origin, status in [(f"http://{demo}", 200), ("http://other.example", 403)]:
        assert page.request.post(address, data=body, headers={"Origin": origin}).status == status


def test_a_newcomers_friends_speak_for_what_they_love(page, demo):
    page.goto(f"http://{demo}/shop")
    page.get_by_label("Your friends").select_option("baking")
    with page.expect_navigation():
        page.get_by_role("button", name="Start again").click()
    expect(page.get_by_label("Your friends")).to_have_value("baking")
    expect(page.locator("#recommended")).to_contain_text("Your friends love baking")
    page.get_by_role("link", name="all that is known").click()
    ask = {"user": page.locator("h1").inner_text(), "n": 1000, "track": False, "filter": "category = ?"}
    slates = (
        json.loads(call(demo, "/v1/recommend", {**ask, "filter_values": [aisle]})) for aisle in ("baking", "music")
    )
    loved, other = (sum(item["friends"] for item in slate["items"]) for slate in slates)
    assert loved > 0 > other
    expect(page.locator(".notice:visible")).to_contain_text("what their friends do")
    expect(page.locator("section", has_text="Trust rises").locator("tbody tr")).to_have_count(5)


def test_the_race_against_greedy_draws_itself_without_a_reload(page, demo):
    page.goto(f"http://{demo}/shop")
    visits = page.locator("#race b").first
    expect(visits).not_to_have_text(visits.inner_text())
    expect(page.locator("#race figure").first.locator("polyline[stroke-width='2']")).to_have_count(2)


def test_the_scores_are_those_of_the_slate_that_was_shown(page, demo):
    enter_the_shop(page, demo)
    shown, legend = page.locator("#recommended .good b").all_inner_texts(), page.locator(".legend").first.inner_text()
    expect(page.locator(".parts").first).to_have_accessible_name(re.compile(r"chance of a click 0\.\d+"))
    page.get_by_role("link", name="See the scores").click()
    for card in ("#scores", "#logged"):
        expect(page.locator(f"{card} tbody a")).to_have_text(shown)
    assert page.locator(".legend").inner_text() == legend


def test_a_visitor_keeps_their_name_and_their_place_in_the_shop(page, demo):
    page.set_viewport_size(PHONE)
    enter_the_shop(page, demo)
    visitor, good = name_of_the_visitor(page), on_the_shelf(page).nth(9)
    good.focus()
    top = good.bounding_box()["y"]
    page.keyboard.press("Enter")
    expect(page.locator(".trail li")).to_have_count(1)
    expect(good).to_be_focused()
    assert good.bounding_box()["y"] == pytest.approx(top, abs=2)
    recommended(page).nth(4).focus()
    page.keyboard.press("Enter")
    expect(page.locator(".trail li")).to_have_count(2)
    expect(recommended(page).nth(4)).to_be_focused()
    page.get_by_role("link", name="Items").click()
    page.get_by_role("link", name="Shop").click()
    expect(page.locator(".trail li")).to_have_count(2)
    assert name_of_the_visitor(page) == visitor


def test_a_tab_from_before_a_restart_still_works_and_is_nobody_elses(browser):
    with browser.new_page() as old, browser.new_page() as new:
        with running("demo") as address:
            enter_the_shop(old, address)
        with running("demo", address=address):
            enter_the_shop(new, address)
            assert name_of_the_visitor(new) != name_of_the_visitor(old)
            with old.expect_navigation():
                recommended(old).first.click()
            recommended(old).first.click()
            expect(old.locator(".trail li")).to_have_count(1)
