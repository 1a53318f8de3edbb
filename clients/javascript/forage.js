// @ts-check
// Forage's client for web pages and Node. docs/reference/browser.md explains it.

/**
 * @typedef {string | number} Id
 * @typedef {"view" | "click" | "cart" | "remove_from_cart" | "wishlist" | "like" | "dislike" | "rating" | "purchase"
 *   | "impression"} EventType
 * @typedef {string | null | undefined} Token
 *
 * @typedef {object} Options
 * @property {string} key The publishable key.
 * @property {string} [url] The server. By default, where this module was loaded from.
 * @property {Token | (() => Token | Promise<Token>)} [token] The user's token, or a function that gets a fresh one.
 * @property {Pick<Storage, "getItem" | "setItem"> | null} [storage] Where the session is kept: `localStorage` by
 *   default. With null it lasts only as long as the page.
 * @property {(error: Error) => void} [onError] Hears of events that were lost, and of tokens that were refused.
 *
 * @typedef {object} Row
 * @property {string} scenario A stored scenario whose name starts with `public-`.
 * @property {Id[]} [anchor] The items that the row is shown beside.
 * @property {Id[]} [exclude] Items to leave out, such as those of the pages before.
 * @property {Record<string, unknown>} [context] The visitor's circumstances, such as their country.
 *
 * @typedef {object} Item
 * @property {string} item Its id.
 * @property {Record<string, any>} fields Those that the scenario lists.
 * @property {string} [because] The visitor's own item, or the anchor, that did most for it.
 * @property {string} recommendation The id of its slate.
 *
 * @typedef {{id: string, arm?: string, items: Item[]}} Slate
 * @typedef {{id: string, type: EventType, item: Id, recommendation?: string, value?: number, at: number}} Waiting
 */

const STORED_AS = "forage";
const BATCH = 50;
const MOST_WAITING = 1000;
const FLUSH_MS = 1000;
const LONGEST_PAUSE_MS = 30_000;
const ATTEMPTS = 8;
const TIMEOUT_MS = 10_000;
// The advertising industry's rule for a viewable impression: half of it, for a second.
const VISIBLE_SHARE = 0.5;
const VISIBLE_MS = 1000;

/** The server's refusal. */
export class ForageError extends Error {
  /** @param {number} status @param {string} detail */
  constructor(status, detail) {
    super(detail);
    this.name = "ForageError";
    this.status = status;
  }
}

/** @param {number} bytes */
const randomHex = (bytes) =>
  Array.from(crypto.getRandomValues(new Uint8Array(bytes)), (byte) => byte.toString(16).padStart(2, "0")).join("");

/** @param {string} token @returns {string | undefined} */
function userOf(token) {
  try {
    return String(JSON.parse(atob(token.split(".")[1].replaceAll("-", "+").replaceAll("_", "/"))).sub);
  } catch {
    return undefined;
  }
}

/** @param {Waiting[]} events */
const aged = (events) => events.map(({ at, ...event }) => ({ ...event, age: Math.max(0, Date.now() - at) }));

/** One visitor. */
export class Forage {
  #options;
  /** @type {{session: string, user?: string}} */
  #visitor;
  /** @type {Token} */
  #token;
  /** Settles once the token is known. @type {Promise<void>} */
  #identified;
  /** Events stay here until the server has them. @type {Waiting[]} */
  #waiting = [];
  #flushed = Promise.resolve();
  #failures = 0;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #timer;

  /** @param {Options} options */
  constructor(options) {
    this.#options = { url: new URL(".", import.meta.url).href, onError: console.warn, ...options };
    const stored = this.#withStorage((storage) => JSON.parse(storage.getItem(STORED_AS) ?? "null"));
    this.#visitor = stored?.session ? stored : { session: `web-${randomHex(16)}` };
    this.#identified = this.#fetchToken();
    globalThis.addEventListener?.("pagehide", () => this.#beacon());
    globalThis.document?.addEventListener("visibilitychange", () => document.hidden && this.#beacon());
  }

  /** The visitor's session, for your back end's events. Whoever has it can act as this visitor. */
  get session() {
    return this.#visitor.session;
  }

  /**
   * Changes the user without loading the page again. Null logs them out.
   * @param {Options["token"]} token
   */
  async identify(token) {
    await this.flush();
    // What could not be sent is this user's, and must not go out with the next one's token.
    const lost = this.#visitor.user ? this.#waiting.splice(0).length : 0;
    if (lost > 0) this.#options.onError(new Error(`${lost} events could not be sent before the user changed`));
    this.#options.token = token;
    await (this.#identified = this.#fetchToken());
  }

  /**
   * One row.
   * @param {string} scenario @param {Omit<Row, "scenario">} [row] @returns {Promise<Slate>}
   */
  async recommend(scenario, row) {
    return (await this.page([{ ...row, scenario }]))[0];
  }

  /**
   * Several rows with no item twice. They reflect every event that was tracked before.
   * @param {Row[]} rows @returns {Promise<Slate[]>}
   */
  async page(rows) {
    if (this.#failures === 0) await this.flush();
    /** @type {Slate[]} */
    const slates = (await this.#post("recommend", () => ({ rows }))).rows;
    for (const slate of slates) for (const item of slate.items) item.recommendation = slate.id;
    return slates;
  }

  /**
   * Reports what the visitor did. It is sent within a second, or as they leave.
   * @param {EventType} type
   * @param {Id | Item} item An id, or an item of a slate, which is then credited.
   * @param {number} [value] A rating.
   */
  track(type, item, value) {
    const about = typeof item === "object" ? { item: item.item, recommendation: item.recommendation } : { item };
    if (this.#waiting.length >= MOST_WAITING) return this.#options.onError(new Error("too many events are waiting"));
    this.#waiting.push({ id: randomHex(8), type, ...about, value, at: Date.now() });
    this.#timer ??= setTimeout(() => this.flush(), FLUSH_MS);
  }

  /**
   * Reports an impression once the element has really been on screen, and its clicks.
   * @param {Element} element @param {Item} item
   * @returns {() => void} Stops watching.
   */
  watch(element, item) {
    const watching = new AbortController();
    const { signal } = watching;
    let [isInView, isSeen] = [false, false];
    /** @type {ReturnType<typeof setTimeout> | undefined} */
    let timer;
    const see = () => {
      if (!isSeen) this.track("impression", item);
      isSeen = true;
      observer.disconnect();
    };
    const restart = () => {
      clearTimeout(timer);
      if (isInView && !isSeen && !document.hidden) timer = setTimeout(see, VISIBLE_MS);
    };
    const observer = new IntersectionObserver(
      (entries) => {
        isInView = entries[entries.length - 1].intersectionRatio >= VISIBLE_SHARE;
        restart();
      },
      { threshold: VISIBLE_SHARE },
    );
    const click = (/** @type {Event} */ event) => {
      // The middle button opens a link too, and the right one only a menu.
      if (/** @type {MouseEvent} */ (event).button > 1) return;
      see();
      this.track("click", item);
    };
    observer.observe(element);
    document.addEventListener("visibilitychange", restart, { signal });
    for (const name of ["click", "auxclick"]) element.addEventListener(name, click, { signal });
    return () => {
      watching.abort();
      observer.disconnect();
      clearTimeout(timer);
    };
  }

  /** Sends the waiting events now. It never fails: those that can be sent again will be. */
  flush() {
    return (this.#flushed = this.#flushed.then(() => this.#sendWaiting()));
  }

  async #sendWaiting() {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    await this.#identified;
    while (this.#waiting.length > 0) {
      const batch = this.#waiting.slice(0, BATCH);
      try {
        const { dropped } = await this.#post("events", () => ({ events: aged(batch) }));
        if (dropped > 0) this.#options.onError(new Error(`${dropped} events named an unknown item or slate`));
      } catch (error) {
        const mayPass = !(error instanceof ForageError) || error.status >= 500 || [408, 429].includes(error.status);
        if (mayPass && ++this.#failures < ATTEMPTS) {
          const pause = Math.min(FLUSH_MS * 2 ** this.#failures, LONGEST_PAUSE_MS);
          clearTimeout(this.#timer);
          this.#timer = setTimeout(() => this.flush(), pause * (0.5 + Math.random() / 2));
          return;
        }
        this.#options.onError(/** @type {Error} */ (error));
      }
      this.#failures = 0;
      this.#waiting = this.#waiting.filter((event) => !batch.includes(event));
    }
  }

  /**
   * A beacon has no answer, so its events stay here in case the page comes back. Their ids make them count once. It
   * has no token, which may have expired: the user's next event claims all that their session did.
   */
  #beacon() {
    for (let at = 0; at < this.#waiting.length; at += BATCH) {
      const events = aged(this.#waiting.slice(at, at + BATCH));
      navigator.sendBeacon(this.#address("events"), JSON.stringify({ session: this.session, events }));
    }
  }

  /** @param {string} route */
  #address(route) {
    const { url, key } = this.#options;
    return `${url.replace(/\/$/, "")}/v1/browser/${route}?key=${encodeURIComponent(key)}`;
  }

  /**
   * A token that is refused is fetched again, and after that the visitor goes on as their session.
   * @param {string} route @param {() => object} fields @returns {Promise<any>}
   */
  async #post(route, fields) {
    for (let attempt = 0; ; attempt++) {
      await this.#identified;
      const token = this.#token;
      const body = JSON.stringify({ session: this.session, token, ...fields() });
      const answer = await fetch(this.#address(route), { method: "POST", body, signal: AbortSignal.timeout(TIMEOUT_MS) });
      if (answer.ok) return answer.json();
      const { detail } = await answer.json().catch(() => ({ detail: answer.statusText }));
      const error = new ForageError(answer.status, detail);
      if (answer.status !== 401 || !token) throw error;
      if (attempt === 0 && typeof this.#options.token === "function") {
        this.#identified = this.#fetchToken();
      } else {
        this.#options.onError(error);
        this.#token = undefined;
      }
    }
  }

  /** Whoever follows a user on the same browser gets a new session, and so nothing of that user's. */
  async #fetchToken() {
    const { token, onError } = this.#options;
    try {
      this.#token = (typeof token === "function" ? await token() : token) || undefined;
    } catch (error) {
      this.#token = undefined;
      return onError(/** @type {Error} */ (error));
    }
    const [before, user] = [this.#visitor.user, this.#token ? userOf(this.#token) : undefined];
    this.#visitor = { session: before && before !== user ? `web-${randomHex(16)}` : this.session, user };
    this.#withStorage((storage) => storage.setItem(STORED_AS, JSON.stringify(this.#visitor)));
  }

  /**
   * A browser that blocks storage throws on any use of it, and the session then lasts as long as the page.
   * @template T @param {(storage: NonNullable<Options["storage"]>) => T} use
   */
  #withStorage(use) {
    try {
      const { storage = globalThis.localStorage } = this.#options;
      return storage ? use(storage) : undefined;
    } catch {
      return undefined;
    }
  }
}
