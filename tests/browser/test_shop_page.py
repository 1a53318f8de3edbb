"""The guide's path from orders to revenue and a test, with its page on another origin, in headless Chromium.

The shop is Online Retail if that is in ../shared, and otherwise a generated one with the same columns.
"""

import base64
import hmac
import json
import os
import re
import subprocess
import threading
import time
import urllib.error
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote

import playwright
import pytest
from playwright.sync_api import expect
from shop import call, free_address, serves, started
from test_documents import RETAIL, USUAL_ADDRESS, save_retail

ROOT = Path(__file__).resolve().parents[2]
# Each link is a screen tall, so only one at a time can be seen.
STYLE = "<!doctype html><link rel=icon href=data:,><style>a { display: block; height: 90vh }</style>"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs/guide" / page).read_text(encoding="utf-8"), re.S)


class Site(SimpleHTTPRequestHandler):
    def translate_path(self, path):
        return super().translate_path("/product.html" if path.startswith("/products/") else path)


class Shop:
    def __init__(self, site, address, folder):
        self.site, self.address, self.folder, self.settings = site, address, folder, {}

    def here(self, block):
        return block.replace(USUAL_ADDRESS, self.address).replace("http://localhost:3000", self.site)

    def shell(self, block):
        script = self.here(block).replace("curl ", "curl --silent --fail-with-body ")
        environment = os.environ | self.settings | {"no_proxy": "127.0.0.1"}
        return subprocess.check_output(["bash", "-ec", script], cwd=self.folder, env=environment, text=True)

    def call(self, method, path, body=None):
        return call(self.address, path, body, method, self.settings["FORAGE_OPERATOR_KEYS"])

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
    folder, pages = tmp_path_factory.mktemp("work"), tmp_path_factory.mktemp("site")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Site, directory=pages)) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        shop = Shop(f"http://127.0.0.1:{site.server_port}", free_address(), folder)
        save_retail(folder, is_real=RETAIL.exists())
        shop.shell(next(block for block in blocks("2-orders.md", "sh") if block.startswith("forage train")))
        make_keys, serve, store_scenario = blocks("3-row.md", "sh")
        shop.shell(make_keys)
        shop.settings = dict(line.split("=") for line in (folder / "forage.env").read_text().split())

        html = shop.here(blocks("3-row.md", "html")[0])
        (pages / "index.html").write_text(
            STYLE + html.replace("PUBLISHABLE_KEY", shop.settings["FORAGE_PUBLISHABLE_KEYS"])
        )
        (pages / "product.html").write_text(STYLE + "<h1>A product</h1>")
        command = ["bash", "-ec", serve.replace("forage serve", "exec forage serve")]
        with started(command, cwd=folder, env=os.environ | {"FORAGE_LISTEN": shop.address}) as process:
            assert serves(process, shop.address)
            shop.shell(store_scenario)
            shop.call("PUT", "/v1/scenarios/public-recent", {"kind": "recent"})
            yield shop
        site.shutdown()


@pytest.fixture
def page(browser, shop):
    with browser.new_page(
        http_credentials={"username": "me", "password": shop.settings["FORAGE_OPERATOR_KEYS"]}
    ) as page:
        yield page


def token(shop, user, seconds):
    def encode(data):
        return base64.urlsafe_b64encode(data).rstrip(b"=")

    parts = [{"alg": "HS256"}, {"sub": user, "aud": "forage", "exp": int(time.time()) + seconds}]
    message = b".".join(encode(json.dumps(part).encode()) for part in parts)
    return (
        message + b"." + encode(hmac.digest(shop.settings["FORAGE_TOKEN_SECRETS"].encode(), message, "sha256"))
    ).decode()


def run(page, shop, script, site=None, **values):
    page.goto(f"{site or shop.site}/products/0")
    key = shop.settings["FORAGE_PUBLISHABLE_KEYS"]
    start = f'const {{ Forage }} = await import("http://{shop.address}/forage.js"), key = "{key}";'
    return page.evaluate(f"async ({{ {', '.join(values)} }}) => {{ {start} {script} }}", values)


def test_a_static_page_shows_a_row_whose_click_and_purchase_reach_the_dashboard(page, shop):
    assert blocks("3-row.md", "html")[0].count("\n") < 20
    with page.expect_response(re.compile("/browser/events")) as first:
        page.goto(shop.site)
    links = page.locator("#row a")
    expect(links).to_have_count(6)
    items = [unquote(link.get_attribute("href").removeprefix("/products/")) for link in links.all()]
    assert links.nth(3).text_content() == json.loads(shop.call("GET", f"/v1/items/{items[3]}"))["title"]
    sent = json.loads(first.value.request.post_data)
    assert [(event["type"], event["item"]) for event in sent["events"]] == [("impression", items[0])]
    assert first.value.json() == {"stored": 1, "duplicates": 0, "dropped": 0}

    # The link leaves the page at once, so only a beacon can bring its click.
    links.nth(3).click()
    expect(page.locator("h1")).to_have_text("A product")
    assert shop.history(f"sessions/{sent['session']}", 1) == [("click", items[3])]
    assert run(page, shop, "return new Forage({ key }).session") == sent["session"]

    purchase, products = blocks("4-clicks.md", "sh")
    shop.shell(purchase.replace("SESSION", sent["session"]).replace("22423", items[3]))
    claim = {"session": sent["session"], "events": [{"type": "purchase", "item": items[3], "amount": 1e6}]}
    shop.call("POST", f"/v1/browser/events?key={shop.settings['FORAGE_PUBLISHABLE_KEYS']}", claim)
    row = json.loads(shop.call("GET", "/v1/stats?span=hour&by=placement"))["rows"][0]
    assert (row["name"], row["clicks"], row["orders"], row["revenue"]) == ("public-home", 1, 2, 73.25)
    page.goto(f"http://{shop.address}/")
    expect(page.locator("tr", has_text="public-home")).to_contain_text("73.25")
    assert json.loads(shop.shell(products))["stored"] == 2


def test_an_experiment_leaves_half_of_the_visitors_to_the_shops_own_row(page, shop):
    start, read, stop = blocks("5-test.md", "sh")
    shop.shell(start)
    script = f"""
        const shown = [];
        for (let visitor = 0; visitor < 30; visitor++) {{
            const forage = new Forage({{ key, storage: null }}), showOurOwnRow = () => shown.push("own");
            {blocks("5-test.md", "js")[0]}
            if (items.length > 0) shown.push("Forage's");
        }}
        return shown;
    """
    shown = run(page, shop, script)
    assert len(shown) == 30 and set(shown) == {"own", "Forage's"}
    assert json.loads(shop.shell(read))["summary"]
    shop.shell(stop)


def test_an_event_whose_answer_was_lost_is_sent_again_and_counts_once(page, shop):
    def lose(route):
        route.fetch()
        route.abort()

    page.route(re.compile("/browser/events"), lose, times=1)
    with page.expect_response(re.compile("/browser/events")) as retry:
        run(page, shop, "new Forage({ key }).track('cart', 22423)")
    assert retry.value.json() == {"stored": 0, "duplicates": 1, "dropped": 0}


def test_a_login_claims_the_session_and_a_logout_leaves_nothing(page, shop):
    script = """
        const forage = new Forage({ key }), recent = async () => (await forage.recommend("public-recent")).items.length;
        forage.track("view", 22423);
        await forage.identify(() => tokens.shift());
        forage.track("view", "85123A");
        const [session, own] = [forage.session, await recent()];
        await forage.identify(null);
        return [own, await recent(), session === forage.session];
    """
    assert run(page, shop, script, tokens=[token(shop, "ann", -5), token(shop, "ann", 600)]) == [2, 0, False]
    assert shop.history("users/ann", 2) == [("view", "22423"), ("view", "85123A")]


def test_an_event_that_could_not_be_sent_does_not_pass_to_the_next_user(page, shop):
    page.route(re.compile("/browser/events"), lambda route: route.abort(), times=1)
    script = """
        const forage = new Forage({ key, token: tokens[0] });
        forage.track("view", 22423);
        await forage.identify(tokens[1]);
        forage.track("view", "85123A");
        await forage.flush();
    """
    run(page, shop, script, tokens=[token(shop, "cy", 600), token(shop, "di", 600)])
    assert shop.history("users/di", 1) == [("view", "85123A")]


def test_the_client_works_in_node(shop):
    key = shop.settings["FORAGE_PUBLISHABLE_KEYS"]
    script = f"""
        import {{ Forage }} from "{(ROOT / "clients/javascript/forage.js").as_uri()}";
        const forage = new Forage({{ url: "http://{shop.address}", key: "{key}" }});
        forage.track("view", 22423);
        console.log((await forage.recommend("public-recent")).items.map(({{ item }}) => item).join());
    """
    # Playwright brings a newer Node than Debian's.
    node = Path(playwright.__file__).with_name("driver") / "node"
    assert subprocess.check_output([node, "--input-type=module"], input=script, text=True) == "22423\n"


def test_a_site_that_is_not_listed_gets_nothing(page, shop):
    elsewhere = shop.site.replace("127.0.0.1", "localhost")
    script = "return new Forage({ key }).recommend('public-home').then(() => 'served', (error) => error.name)"
    assert [run(page, shop, script, site) for site in (shop.site, elsewhere)] == ["served", "TypeError"]
