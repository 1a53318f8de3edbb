"""The page of docs/reference/browser.md, on another origin than the server's, in headless Chromium."""

import base64
import hmac
import json
import os
import re
import threading
import time
import urllib.error
import urllib.request
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright
from shop import free_address, serves, started

ROOT = Path(__file__).resolve().parents[2]
KEY, OPERATOR, SECRET = "publishable-0123456789", "operator-0123456789abcdef", "secret-" + "0123456789" * 3
# Each link is a screen tall, so only one at a time can be seen.
STYLE = "<!doctype html><link rel=icon href=data:,><style>a { display: block; height: 90vh }</style>"


class Shop:
    def __init__(self, site, address):
        self.site, self.address = site, address

    def call(self, method, path, body=None):
        headers = {"Content-Type": "application/json", "Authorization": f"Bearer {OPERATOR}"}
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(f"http://{self.address}{path}", data, headers, method=method)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as answer:
            return answer.read().decode()

    def history(self, owner, length):
        """The types and items of a user's or a session's events, once there are so many."""
        for _ in range(600):
            try:
                events = json.loads(self.call("GET", f"/v1/{owner}"))["events"]
            except urllib.error.HTTPError:
                events = []
            if len(events) >= length:
                break
            time.sleep(0.05)
        return [(event["type"], event["item"]) for event in events]


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder, address = tmp_path_factory.mktemp("site"), free_address()
    html = re.search(r"```html\n(.*?)```", (ROOT / "docs/reference/browser.md").read_text(encoding="utf-8"), re.S)[1]
    html = html.replace("https://recommend.example.com", f"http://{address}").replace("PUBLISHABLE_KEY", KEY)
    (folder / "index.html").write_text(STYLE + html)
    (folder / "products").mkdir()
    for item in range(10):
        (folder / f"products/{item}").mkdir()
        (folder / f"products/{item}/index.html").write_text(STYLE + "<h1>A product</h1>")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        shop = Shop(f"http://127.0.0.1:{site.server_port}", address)
        settings = {
            "FORAGE_APP_KEYS": "app-0123456789abcdef",
            "FORAGE_OPERATOR_KEYS": OPERATOR,
            "FORAGE_PUBLISHABLE_KEYS": KEY,
            "FORAGE_TOKEN_SECRETS": SECRET,
            "FORAGE_ORIGINS": shop.site,
        }
        command = ["forage", "serve", "--dir", str(tmp_path_factory.mktemp("shop")), "--listen", address]
        with started(command, env=os.environ | settings) as process:
            assert serves(process, address)
            shop.call("PUT", "/v1/items", [{"item": item, "title": f"Thing {item}"} for item in range(10)])
            shop.call("PUT", "/v1/scenarios/public-home", {"n": 6, "fields": ["title"]})
            shop.call("PUT", "/v1/scenarios/public-recent", {"kind": "recent"})
            yield shop
        site.shutdown()


@pytest.fixture(scope="module")
def browser(program):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"))


@pytest.fixture
def page(browser):
    with browser.new_page() as page:
        yield page


def token(user, seconds):
    def encode(data):
        return base64.urlsafe_b64encode(data).rstrip(b"=")

    parts = [{"alg": "HS256"}, {"sub": user, "aud": "forage", "exp": int(time.time()) + seconds}]
    message = b".".join(encode(json.dumps(part).encode()) for part in parts)
    return (message + b"." + encode(hmac.digest(SECRET.encode(), message, "sha256"))).decode()


def run(page, shop, script, **values):
    page.goto(f"{shop.site}/products/0/")
    start = f'const {{ Forage }} = await import("http://{shop.address}/forage.js"), key = "{KEY}";'
    return page.evaluate(f"async ({{ {', '.join(values)} }}) => {{ {start} {script} }}", values)


def test_a_static_page_shows_a_row_whose_click_and_purchase_are_credited(page, shop):
    with page.expect_response(re.compile("/browser/events")) as first:
        page.goto(shop.site)
    links = page.locator("#row a")
    expect(links).to_have_count(6)
    items = [title.removeprefix("Thing ") for title in links.all_inner_texts()]
    sent = json.loads(first.value.request.post_data)
    assert [(event["type"], event["item"]) for event in sent["events"]] == [("impression", items[0])]
    assert first.value.json() == {"stored": 1, "duplicates": 0, "dropped": 0}

    # The link leaves the page at once, so only a beacon can bring its click.
    links.nth(3).click()
    expect(page.locator("h1")).to_have_text("A product")
    assert shop.history(f"sessions/{sent['session']}", 1) == [("click", items[3])]

    order = {"session": sent["session"], "item": items[3], "type": "purchase", "amount": 73.25}
    shop.call("POST", "/v1/events", [order])
    row = json.loads(shop.call("GET", "/v1/stats?span=hour&by=placement"))["rows"][0]
    assert (row["name"], row["clicks"], row["orders"], row["revenue"]) == ("public-home", 1, 1, 73.25)
    assert "73.25" in shop.call("GET", "/")
    assert run(page, shop, "return new Forage({ key }).session") == sent["session"]


def test_an_event_whose_answer_was_lost_is_sent_again_and_counts_once(page, shop):
    def lose(route):
        route.fetch()
        route.abort()

    page.route(re.compile("/browser/events"), lose, times=1)
    with page.expect_response(re.compile("/browser/events")) as retry:
        run(page, shop, "new Forage({ key }).track('cart', 4)")
    assert retry.value.json() == {"stored": 0, "duplicates": 1, "dropped": 0}


def test_a_login_claims_the_session_and_a_logout_leaves_nothing(page, shop):
    script = """
        const forage = new Forage({ key }), recent = async () => (await forage.recommend("public-recent")).items.length;
        forage.track("view", 1);
        await forage.identify(() => tokens.shift());
        forage.track("view", 2);
        const [session, own] = [forage.session, await recent()];
        await forage.identify(null);
        return [own, await recent(), session === forage.session];
    """
    assert run(page, shop, script, tokens=[token("ann", -5), token("ann", 600)]) == [2, 0, False]
    assert shop.history("users/ann", 2) == [("view", "1"), ("view", "2")]


def test_a_site_that_is_not_listed_gets_nothing(page, shop):
    elsewhere = Shop(shop.site.replace("127.0.0.1", "localhost"), shop.address)
    script = "return new Forage({ key }).recommend('public-home').then(() => 'served', (error) => error.name)"
    assert [run(page, site, script) for site in (shop, elsewhere)] == ["served", "TypeError"]
