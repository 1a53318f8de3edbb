"""The dashboard, in headless Chromium."""

import json
import re
import sqlite3
from contextlib import closing

import pandas as pd
import pytest
from pages import PHONE, running
from playwright.sync_api import expect
from shop import call, forage_command

MARKUP = """<img src=x onerror="document.title='run'"> & <b>bold</b>"""
OPERATOR = "operator-0123456789abcdef"


def put(address, path, body):
    call(address, path, body, "PUT")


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
        expect(page.locator(".notice:visible")).to_contain_text(words)
        expect(page.locator("#history tbody tr").first).to_be_visible()


@pytest.mark.parametrize(
    "path",
    [
        "/shop",
        "/shop/product?id=classic-tent",
        "/",
        "/users?id=customer-70",
        "/items?id=classic-tent",
        "/experiments",
        "/health",
    ],
)
def test_no_page_is_wider_than_a_phone(page, demo, path):
    page.set_viewport_size(PHONE)
    page.goto(f"http://{demo}{path}")
    expect(page.locator("[data-scenario]:empty:visible")).to_have_count(0)
    assert page.locator("html").evaluate("html => html.scrollWidth") <= PHONE["width"]


def test_an_empty_server_says_what_to_send_and_markup_stays_text(page, tmp_path):
    with running("serve", "--dir", tmp_path) as address:
        for path, words in [
            ("/", "/v1/events"),
            ("/users", "/v1/events"),
            ("/items", "/v1/items"),
            ("/experiments", "--arm"),
            ("/health", "No event has arrived"),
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
                expect(page.locator(".notice:visible").first).to_contain_text("no model yet")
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
        expect(page.locator(".verdict")).to_contain_text(
            re.compile(r"plain is ahead of bold by .*% in clicks per user")
        )
        expect(page.locator(".arm").last).to_contain_text(re.compile(r"explore 0.5.*Against plain.*-\d+\.\d%.*% to "))
        expect(page.locator("main")).to_contain_text("cost, not its gain")
        page.goto(f"http://{address}/")
        expect(page.locator(".tile", has_text="Its cost")).to_contain_text("of an arm is 50.0%")
        expect(page.locator("tr", has_text="/v1/recommend")).to_contain_text(re.compile(r"200.* ms"))


def test_with_keys_the_dashboard_needs_the_operators(browser, tmp_path):
    application = "app-0123456789abcdef"
    with running("serve", "--dir", tmp_path, "--app-keys", application, "--operator-keys", OPERATOR) as address:
        for key, status in [(application, 401), (OPERATOR, 200)]:
            with browser.new_page(http_credentials={"username": "me", "password": key}) as page:
                assert page.goto(f"http://{address}/").status == status
                expect(page.locator("h1")).to_have_text("Overview" if status == 200 else "Unauthorized")


def ask(address, **request):
    return json.loads(call(address, "/v1/recommend", request))


def figure(arm, name):
    return arm.locator(f"dt:text-is('{name}') + dd")


def test_an_experiment_is_started_read_on_a_phone_and_stopped_without_a_restart(page, tmp_path):
    page.set_viewport_size(PHONE)
    with running("serve", "--dir", tmp_path) as address:
        put(address, "/v1/items", [{"item": item} for item in range(20)])
        page.goto(f"http://{address}/experiments")
        page.get_by_label("Name").fill(MARKUP)
        page.get_by_role("button", name="Start the experiment").click()
        expect(page.locator("h2").first).to_contain_text(MARKUP)
        arms = {user: ask(address, user=user, n=2)["arm"] for user in range(300)}
        buyers = [user for user, arm in arms.items() if arm == "forage" or user % 5 == 0]
        call(address, "/v1/events", [{"user": user, "item": 19, "type": "purchase", "amount": 9.99} for user in buyers])

        expect(page.locator(".verdict")).to_contain_text(re.compile("forage is ahead of old .* revenue .* is clear"))
        for row in json.loads(call(address, "/v1/stats?by=arm"))["rows"]:
            arm = page.locator(".arm", has=page.locator("h3", has_text=row["name"]))
            assert row["users"] == list(arms.values()).count(row["name"])
            assert row["revenue"] == pytest.approx(9.99 * sum(arms[user] == row["name"] for user in buyers))
            expect(figure(arm, "Users")).to_have_text(str(row["users"]))
            expect(figure(arm, "Revenue")).to_have_text(f"{row['revenue']:,.2f}")
            expect(figure(arm, "Click rate")).to_have_text(re.compile(r"\d%" if row["impressions"] else "–"))
        assert page.locator("dd").evaluate_all("all => all.every(dd => dd.getBoundingClientRect().right <= 390)")

        page.get_by_label("cannot be resumed").check()
        page.get_by_role("button", name="Stop the experiment").click()
        expect(page.locator("h2 .tag").first).to_have_text("ended")
        assert "arm" not in ask(address, user=0)


def test_results_outlast_a_restart_and_a_wrong_split_is_warned_of(page, tmp_path):
    arguments = ("serve", "--dir", tmp_path, "--arm", "a=greedy:50", "--arm", "b=default:50")
    with running(*arguments) as address:
        put(address, "/v1/items", [{"item": "tea"}])
        only_a = [user for user in range(100) if ask(address, user=user, track=False)["arm"] == "a"]
        for user in only_a:
            ask(address, user=user)
    with running(*arguments, "--explore", 0.3) as address:
        page.goto(f"http://{address}/experiments")
        expect(figure(page.locator(".arm").first, "Users")).to_have_text(str(len(only_a)))
        expect(page.locator(".notice:visible")).to_contain_text("not split as was asked")


@pytest.mark.parametrize("forged", [{"Origin": "http://other.example"}, {"Sec-Fetch-Site": "same-site"}])
def test_another_site_cannot_use_the_login_to_change_anything(browser, tmp_path, forged):
    keys = ("--app-keys", "app-0123456789abcdef", "--operator-keys", OPERATOR)
    login = {"username": "me", "password": OPERATOR}
    with running("serve", "--dir", tmp_path, *keys) as address, browser.new_page(http_credentials=login) as page:
        form = {"name": "", "arms": "a=greedy:1\nb=default:1"}
        assert page.request.post(f"http://{address}/experiments", form=form, headers=forged).status == 403
        scenario = {"name": "home", "fields": "{}", "action": "save"}
        assert page.request.post(f"http://{address}/scenarios", form=scenario, headers=forged).status == 403
        page.goto(f"http://{address}/experiments")
        page.get_by_label("Arms").fill("a=clever:1")
        page.get_by_role("button", name="Start the experiment").click()
        expect(page.locator(".notice:visible")).to_contain_text("The arm must be")
        page.get_by_label("Arms").fill(form["arms"])
        page.get_by_role("button", name="Start the experiment").click()
        expect(page.locator("h2 .tag").first).to_have_text("running")


def test_items_are_found_by_title_paged_and_marked_when_hidden_or_deleted(page, tmp_path):
    with running("serve", "--dir", tmp_path) as address:
        films = [{"item": item, "title": f"Film {item}"} for item in range(30)]
        put(address, "/v1/items", [*films, {"item": "toy", "title": "Toy Story", "hidden": True}])
        for user in range(10):
            ask(address, user=user, candidates=[7])
        call(address, "/v1/events", [{"user": 0, "item": 7}])
        page.goto(f"http://{address}/items")
        page.get_by_role("link", name="Next").click()
        expect(page.locator("tbody tr")).to_have_count(10)
        page.get_by_label("Item", exact=True).fill("toy story")
        page.get_by_role("button", name="Look up").click()
        expect(page.locator("tbody .tag")).to_have_text("hidden")
        page.get_by_role("link", name="Toy Story").click()
        expect(page.locator(".notice:visible")).to_contain_text("never recommended")
        page.goto(f"http://{address}/items?id=7")
        expect(page.locator(".tile", has_text="Click rate")).to_contain_text(re.compile("10.0%.*1.8% to 40.4%"))
        call(address, "/v1/items/7", method="DELETE")
        page.reload()
        expect(page.locator(".notice:visible")).to_contain_text("never recommended")


def test_users_are_listed_after_logins_and_whole_histories_can_be_read(page, tmp_path):
    with running("serve", "--dir", tmp_path) as address:
        call(address, "/v1/events", [{"user": "ann", "item": item, "value": 5} for item in range(25)])
        for session in range(25):
            call(
                address, "/v1/events", [{"session": session, "item": 1}, {"user": "ann", "session": session, "item": 1}]
            )
        call(address, "/v1/events", [{"session": "ann", "item": "tea"}])
        page.goto(f"http://{address}/users")
        expect(page.locator(".aisles a")).to_have_text(["ann", "ann"])
        page.locator(".aisles a").first.click()
        expect(page.locator("#history")).to_contain_text(re.compile("1 event,.*tea"))
        page.goto(f"http://{address}/users?id=ann&page=2")
        page.get_by_role("link", name="Next").click()
        expect(page.locator("#history tbody tr")).to_have_count(15)
        expect(page.locator("#history tbody tr").last).to_contain_text("rating or quantity 5")


def test_the_overview_and_the_health_page_say_what_is_missing(page, tmp_path):
    with running("serve", "--dir", tmp_path) as address:
        put(address, "/v1/items", [{"item": "tea"}, {"item": "mug"}])
        ask(address, history=["tea"])
        page.goto(f"http://{address}/")
        expect(page.locator("main")).to_contain_text("has had 1 request for one")
        ask(address, user="ann", placement="home")
        call(address, "/v1/events", [{"user": "bo", "item": "undefined-7", "type": "purchase", "time": "2099-01-01"}])
        page.goto(f"http://{address}/health")
        for words in ["1 like matched no slate", "1 purchase had no amount", "an unknown item", "had an odd time"]:
            expect(page.locator("#findings")).to_contain_text(words)
        call(address, "/v1/events", [{"user": "ann", "item": "tea", "type": "purchase", "amount": 1234.5}])
        expect(page.locator("#recent tbody tr").first).to_contain_text("purchase 1,234.50 matched")
        page.goto(f"http://{address}/")
        expect(page.locator("#placements tbody td")).to_have_text(["home", "1,234.50", "1", "50.0%", "1", "1"])
        call(address, "/v1/events", [{"user": "ann", "item": "tea", "type": "purchase", "amount": 123_456_789}])
        revenue = page.locator(".tile b", has_text="123,458,023.50")
        assert revenue.evaluate("figure => figure.scrollWidth <= figure.clientWidth")


def test_the_overview_prints_what_an_export_recounts(page, tmp_path):
    with running("serve", "--dir", tmp_path / "shop") as address:
        put(address, "/v1/items", [{"item": item} for item in range(300)])
        for user in range(90):
            slate = ask(address, user=user, n=3 + user % 4, placement=["home", "basket", "mail"][user % 7 % 3])
            answer = {"user": user, "item": slate["items"][user % 3]["item"], "recommendation": slate["id"]}
            events = [answer, {**answer, "type": "purchase", "amount": 17.25 * user}]
            call(address, "/v1/events", events[: user % 5] or [{"user": user, "item": "elsewhere"}])
    forage_command("export", tmp_path / "export", "--dir", tmp_path / "shop")
    shown, events = (pd.read_json(tmp_path / f"export/{name}.jsonl", lines=True) for name in ("impressions", "events"))

    def recount(shown, bought):
        clicks, slates = (shown["outcome"] == "clicked").sum(), shown["recommendation"].nunique()
        return (
            f"{bought['amount'].sum():,.2f}",
            str(len(bought)),
            f"{clicks / len(shown):.1%}",
            str(clicks),
            str(slates),
        )

    bought = events[events["type"] == "purchase"]
    with running("serve", "--dir", tmp_path / "shop") as address:
        page.goto(f"http://{address}/")
        for name, own in shown.groupby("placement"):
            row = page.locator("#placements tbody tr", has_text=name).locator("td")
            expect(row).to_have_text([name, *recount(own, bought[bought["placement"] == name])])
        revenue, orders, rate, clicks, slates = recount(shown, bought)
        for tile in (
            f"Revenue{revenue}credited, from {orders} orders",
            f"Clicks{clicks}on {slates} recommendations",
            f"Click rate{rate}of {len(shown)} items shown",
            f"{shown['item'].nunique()} of 301 items shown",
            f"Exploring{shown['explored'].mean():.1%}",
        ):
            expect(page.locator(".tiles")).to_contain_text(tile)


def test_a_day_has_24_hours_and_an_older_click_is_not_forgotten(page, tmp_path):
    with running("serve", "--dir", tmp_path) as address:
        put(address, "/v1/items", [{"item": "tea"}, {"item": "mug"}])
        ask(address, user="ann", candidates=["tea"])
        call(address, "/v1/events", [{"user": "ann", "item": "tea"}])
    # No request can be dated, so what is stored is moved 25 hours back. Without its learned state the server recounts.
    with closing(sqlite3.connect(tmp_path / "forage.db")) as database, database:
        for table, column in [("slates", "time"), ("traffic", "start")]:
            database.execute(f"UPDATE {table} SET {column} = {column} - 25 * 3600000")
        database.execute("DELETE FROM settings WHERE key = 'engine'")
    with running("serve", "--dir", tmp_path) as address:
        ask(address, user="bo", candidates=["mug"])
        for span, clicks, coverage in [("day", "0on 1 recommendation", "1 of 2"), ("week", "1on 2 rec", "2 of 2")]:
            page.goto(f"http://{address}/?span={span}")
            expect(page.locator(".tiles")).to_contain_text(f"Clicks{clicks}")
            expect(page.locator(".tile", has_text="Coverage")).to_contain_text(coverage)
            expect(page.locator("main")).not_to_contain_text("has been clicked")


def test_a_live_page_keeps_its_place_and_says_when_the_server_is_gone(browser, tmp_path):
    with browser.new_page(viewport=PHONE, color_scheme="dark") as page:
        with running("serve", "--dir", tmp_path) as address:
            put(address, "/v1/items", [{"item": "tea"}])
            ask(address, user="ann")
            page.goto(f"http://{address}/")
            expect(page.locator("body")).to_have_css("background-color", "rgb(18, 23, 21)")
            table = page.locator("#placements .scroll")
            table.evaluate("table => table.scrollLeft = 20")
            ask(address, user="bo")
            expect(page.locator(".tiles")).to_contain_text("2 recommendations")
            assert table.evaluate("table => table.scrollLeft") == 20
            expect(page.locator("#stale")).to_be_hidden()
        expect(page.locator("#stale")).to_contain_text("does not answer")


def test_a_scenario_is_previewed_before_it_is_saved(page, tmp_path):
    with running("serve", "--dir", tmp_path) as address:
        put(address, "/v1/items", [{"item": item, "price": item} for item in range(20)])
        page.goto(f"http://{address}/scenarios")
        page.get_by_label("Name").fill("cheap")
        page.get_by_label("Fields").fill('{"filter": "colour = 1"}')
        page.get_by_role("button", name="Preview").click()
        expect(page.locator(".notice:visible")).to_contain_text("no item has")
        page.get_by_label("Fields").fill('{"filter": "price < 3"}')
        page.get_by_role("button", name="Preview").click()
        expect(page.locator("#preview tbody tr")).to_have_count(3)
        assert json.loads(call(address, "/v1/scenarios"))["scenarios"] == {}
        page.get_by_role("button", name="Save").click()
        expect(page.locator(".aisles a")).to_have_text(["cheap"])
        assert len(ask(address, scenario="cheap")["items"]) == 3
        page.get_by_role("button", name="Delete").click()
        expect(page.locator(".aisles a")).to_have_count(0)
