// Keeps the element with a `data-live` address up to date. Every page works without this.
const live = document.querySelector("[data-live]");

async function refresh() {
  // Replacing it would take away what the reader is pointing at, or has selected.
  const isInUse = live.querySelector("a:hover, :focus") || !getSelection().isCollapsed;
  if (!document.hidden && !isInUse) {
    const response = await fetch(live.dataset.live);
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    const fresh = page.querySelector("[data-live]");
    if (fresh) live.replaceChildren(...fresh.childNodes);
  }
}

function later() {
  setTimeout(() => refresh().catch(console.warn).finally(later), 2500);
}

if (live) later();
