"""The demo and the dashboard, in headless Chromium."""

import json
import re
import urllib.request
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright
from shop import call, free_address, serves, started

MARKUP = """<img src=x onerror="document.title='run'"> & <b>bold</b>"""
OPERATOR = "operator-0123456789abcdef"
PHONE = {"width": 390, "height": 844}

expect.set_options(timeout=60_000)


@contextmanager
def running(*arguments):
    address = free_address()
    with started(["forage", *map(str, arguments), "--listen", address]) as process:
        assert serves(process, address)
        yield address
    assert process.returncode == 0


def put(address, path, body):
    headers = {"Content-Type": "application/json"}
    request = urllib.request.Request(f"http://{address}{path}", json.dumps(body).encode(), headers, method="PUT")
    urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).close()


@pytest.fixture(scope="module")
def browser(program):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"))


@pytest.fixture(scope="module")
def demo():
    with running("demo") as address:
        yield address


@pytest.fixture
def page(browser):
    """It fails the test if a script fails, or if anything is refused by the page's security policy."""
    complaints = []
    with browser.new_page() as page:
        page.on("console", lambda message: message.type == "error" and complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(str(error)))
        yield page
    assert not complaints


def recommended(page):
    return page.locator("#recommended .good").all_inner_texts()


def test_a_visitors_clicks_change_their_recommendations(page, demo):
    page.goto(f"http://{demo}/shop")
    expect(page.locator(".simulated")).to_contain_text("Simulated")
    page.locator("#shelves").get_by_role("link", name="music").click()
    clicked = []
    for shelf in range(2):
        good = page.locator("#shelves .good").nth(shelf)
        clicked.append(good.locator("b").inner_text())
        good.click()
        expect(page.locator(".trail li")).to_have_text(clicked)
    # The rest may go to goods that are being tried.
    assert sum("music" in good for good in recommended(page)) >= 2

    chosen = page.locator("#recommended .good b").first.inner_text()
    page.locator("#recommended .good").first.click()
    expect(page.locator(".trail li")).to_have_text([*clicked, chosen])
    assert chosen not in page.locator("#recommended .good b").all_inner_texts()
    page.get_by_role("link", name="See the scores").click()
    expect(page.locator("section", has_text="History")).to_contain_text(chosen)


def test_a_newcomers_friends_speak_for_what_they_love(page, demo):
    page.goto(f"http://{demo}/shop")
    page.get_by_label("Your friends").select_option("baking")
    with page.expect_navigation():
        page.get_by_role("button", name="Start again").click()
    page.get_by_role("link", name="See the scores").click()
    ask = {"user": page.locator("h1").inner_text(), "n": 1000, "track": False, "filter": "category = ?"}
    slates = (
        json.loads(call(demo, "/v1/recommend", {**ask, "filter_values": [aisle]})) for aisle in ("baking", "music")
    )
    loved, other = (sum(item["friends"] for item in slate["items"]) for slate in slates)
    assert loved > 0 > other
    expect(page.locator(".notice")).to_contain_text("what their friends do")
    expect(page.locator("section", has_text="Trust rises").locator("tbody tr")).to_have_count(5)


def test_the_race_against_greedy_draws_itself_without_a_reload(page, demo):
    page.goto(f"http://{demo}/shop")
    visits = page.locator("#race b").first
    expect(visits).not_to_have_text(visits.inner_text())
    expect(page.locator("#race figure").first.locator("polyline[stroke-width='2']")).to_have_count(2)


def test_the_overview_leads_to_an_item_and_its_neighbours(page, demo):
    page.goto(f"http://{demo}/")
    expect(page.locator(".tile", has_text="Click rate")).to_contain_text(re.compile(r"\d%"))
    expect(page.locator("figure svg")).to_have_count(4)
    expect(page.locator("section", has_text="Models")).to_contain_text("serving")
    page.locator("section", has_text="arrived in the last week, and").get_by_role("link").first.click()
    expect(page.locator("h1 .tag").first).to_have_text("new")
    expect(page.locator("section", has_text="Neighbours").locator("tbody tr")).to_have_count(10)


def test_a_narrow_or_wrong_filter_is_explained(page, demo):
    page.goto(f"http://{demo}/users")
    page.get_by_label("User or session").fill("customer-7")
    for condition, words in [("title = 'Classic Capo'", "the filter leaves only 1 of"), ("colour = 1", "no item has")]:
        page.get_by_label("Filter").fill(condition)
        page.get_by_role("button", name="Look up").click()
        expect(page.locator(".notice")).to_contain_text(words)


@pytest.mark.parametrize("path", ["/shop", "/", "/users?id=customer-70", "/items?id=classic-tent", "/experiments"])
def test_no_page_is_wider_than_a_phone(page, demo, path):
    page.set_viewport_size(PHONE)
    page.goto(f"http://{demo}{path}")
    assert page.locator("html").evaluate("html => html.scrollWidth") <= PHONE["width"]


def test_an_empty_server_says_what_to_send_and_markup_stays_text(page, tmp_path):
    with running("serve", "--dir", tmp_path) as address:
        for path, words in [
            ("/", "/v1/events"),
            ("/users", "/v1/events"),
            ("/items", "/v1/items"),
            ("/experiments", "--arm"),
        ]:
            page.goto(f"http://{address}{path}")
            expect(page.locator("main")).to_contain_text(words)

        put(address, "/v1/items", [{"item": "a&b=<c>", "title": MARKUP, MARKUP: MARKUP}, {"item": "other"}])
        call(address, "/v1/events", [{"user": MARKUP, "item": "a&b=<c>", "type": MARKUP}])
        page.goto(f"http://{address}/users")
        for heading in ("Users", MARKUP):
            expect(page.locator("h1")).to_have_text(heading)
            expect(page.locator("main img, main b:text-is('bold')")).to_have_count(0)
            if heading == MARKUP:
                expect(page.locator(".notice").first).to_contain_text("no model yet")
            with page.expect_navigation():
                page.get_by_role("link", name=MARKUP, exact=True).click()
        expect(page.locator("h1")).to_have_text(MARKUP)
        expect(page.locator("main img")).to_have_count(0)
        assert page.title() == "Items · Forage"


def test_an_experiment_shows_each_arm_with_its_interval(page, tmp_path):
    with running("serve", "--dir", tmp_path, "--arm", "plain=greedy:50", "--arm", "bold=default@0.5:50") as address:
        put(address, "/v1/items", [{"item": item} for item in range(20)])
        for user in range(200):
            slate = json.loads(call(address, "/v1/recommend", {"user": user, "n": 2}))
            if user % {"plain": 2, "bold": 4}[slate["arm"]] == 0:
                call(address, "/v1/events", [{"user": user, "item": slate["items"][0]["item"]}])
        page.goto(f"http://{address}/experiments")
        expect(page.locator("tr", has_text="bold")).to_contain_text(re.compile(r"explore 0.5.*% to .*-\d+\.\d+ points"))
        expect(page.locator("main")).to_contain_text("cost, not its gain")
        page.goto(f"http://{address}/")
        expect(page.locator("tr", has_text="/v1/recommend")).to_contain_text(re.compile(r"200.* ms"))


def test_with_keys_the_dashboard_needs_the_operators(browser, tmp_path):
    application = "app-0123456789abcdef"
    with running("serve", "--dir", tmp_path, "--app-keys", application, "--operator-keys", OPERATOR) as address:
        for key, status in [(application, 401), (OPERATOR, 200)]:
            with browser.new_page(http_credentials={"username": "me", "password": key}) as page:
                assert page.goto(f"http://{address}/").status == status
