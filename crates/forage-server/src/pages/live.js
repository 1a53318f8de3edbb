// Keeps the element with a `data-live` address up to date. Every page works without this.
const live = document.querySelector("[data-live]");
const stale = document.querySelector("#stale");
let updated = new Date();

async function refresh() {
  if (document.hidden) return;
  const response = await fetch(live.dataset.live, { signal: AbortSignal.timeout(10_000) });
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const fresh = page.querySelector("[data-live]");
  if (!fresh) throw new Error(response.statusText);
  stale.hidden = true;
  // Replacing it would take away what the reader is pointing at, or has selected.
  if (live.querySelector("a:hover, :focus") || !getSelection().isCollapsed) return;
  const offsets = [...live.querySelectorAll(".scroll")].map((table) => table.scrollLeft);
  live.replaceChildren(...fresh.childNodes);
  live.querySelectorAll(".scroll").forEach((table, at) => (table.scrollLeft = offsets[at] ?? 0));
  updated = new Date();
}

function warn() {
  stale.textContent = `The server does not answer. These figures are from ${updated.toLocaleTimeString()}.`;
  stale.hidden = false;
}

function later() {
  setTimeout(() => refresh().catch(warn).finally(later), 2500);
}

if (live) later();
