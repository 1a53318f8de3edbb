// The demo's shop. It uses the client as any shop's page would, and on the front page also shows why each good is there.
import { Forage } from "/forage.js";

const text = async (address) => (await fetch(address)).text();
const forage = new Forage({ key: document.querySelector("#shop").dataset.key, token: () => text("/shop/token") });
const rows = [...document.querySelectorAll("[data-scenario]")];
const front = document.querySelector("#recommended");
const watches = [];

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// On the front page a click stays there, so that its effect can be seen. Elsewhere it opens the good's page.
function tile(item) {
  const { title, category, price } = item.fields;
  const words = [element("b", {}, title ?? item.item), element("span", { className: "faint" }, `${category} · £${price}`)];
  const href = `/shop/product?id=${encodeURIComponent(item.item)}`;
  const parts = front
    ? [element("button", {}, ...words), element("a", { href }, "Open its page")]
    : [element("a", { href }, ...words)];
  const good = element("div", { className: "good" }, ...parts);
  watches.push(forage.watch(good, item));
  return good;
}

async function fill() {
  const slates = await forage.page(
    rows.map(({ dataset }) => ({ scenario: dataset.scenario, anchor: JSON.parse(dataset.anchor ?? "[]") })),
  );
  const id = slates[0].id?.split(".")[0];
  const reasons = front && new DOMParser().parseFromString(await text(`/shop/reasons?id=${id}`), "text/html");
  keepingThePlace(() => {
    watches.splice(0).forEach((stop) => stop());
    rows.forEach((row, at) => {
      row.replaceChildren(...slates[at].items.map(tile));
      row.closest("section").hidden = slates[at].items.length === 0;
    });
    if (!front) return;
    const goods = front.querySelectorAll(".good button");
    reasons.querySelectorAll(".reason").forEach((reason, at) => goods[at].append(...reason.childNodes));
    front.querySelector(".trail").replaceWith(reasons.querySelector(".trail"));
    front.querySelector("#scores").href = `/slates?id=${id}`;
  });
}

// The goods that are replaced may have the focus, and may change in height above the one that has.
function keepingThePlace(change) {
  const buttons = () => [...document.querySelectorAll(".good button")];
  const at = buttons().indexOf(document.activeElement);
  const top = document.activeElement.getBoundingClientRect().top;
  change();
  const button = buttons()[at];
  button?.focus({ preventScroll: true });
  if (button) scrollBy(0, button.getBoundingClientRect().top - top);
}

// One at a time, or a slow answer could replace a later one. A tab from before a restart has a key that is refused.
let filled = Promise.resolve();
function refill() {
  filled = filled.then(fill).catch((error) => {
    if (error.status === 403) return location.reload();
    const textContent = error.status ? `The rows were refused: ${error.message}.` : "The server does not answer.";
    Object.assign(document.querySelector("#stale"), { hidden: false, textContent });
  });
}

document.querySelector("#shop").addEventListener("click", async ({ target }) => {
  const button = target.closest("button");
  if (button?.closest(".good")) {
    // A recommended good's click has been tracked by `watch`.
    if (button.value) forage.track("click", button.value);
    refill();
  } else if (button?.closest(".aisles")) {
    for (const other of button.parentElement.children) other.ariaPressed = other === button;
    for (const shelf of document.querySelectorAll("[data-aisle]")) shelf.hidden = shelf.dataset.aisle !== button.value;
  } else if (button?.dataset.event) {
    forage.track(button.dataset.event, button.value);
    await forage.flush();
    location.assign("/shop/basket");
  }
});

const product = document.querySelector("[data-product]")?.dataset.product;
if (product) forage.track("view", product);
refill();
