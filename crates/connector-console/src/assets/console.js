// Keeps the console's pages live, and adds its keys. Every page also works without this.

/** How long approving is refused after the calls on the page have moved, in milliseconds. */
const SETTLE = 600;
const RECONNECT = 3000;
const TICK = 20_000;
/** @type {[Intl.RelativeTimeFormatUnit, number][]} */
const UNITS = [["day", 86_400], ["hour", 3600], ["minute", 60]];

const title = document.title;
const relative = new Intl.RelativeTimeFormat("en");
/** What the server sent for each child of a live region, before anyone typed in it. */
const sources = /** @type {WeakMap<Element, string>} */ (new WeakMap());
let settling = 0;
/** Counts requests, so that a slow answer cannot replace a later one. */
let requests = 0;
let waiting = Number(document.querySelector(".count")?.textContent ?? 0);

/** @param {string} selector @param {ParentNode} [within] */
const all = (selector, within = document) =>
  [...within.querySelectorAll(selector)].filter((found) => found instanceof HTMLElement);

function showTimes() {
  for (const time of document.querySelectorAll("time")) {
    const at = new Date(time.dateTime);
    const seconds = (at.getTime() - Date.now()) / 1000;
    const unit = UNITS.find(([, length]) => Math.abs(seconds) >= length);
    const near = seconds > 5 ? "in under a minute" : "just now";
    time.textContent = unit ? relative.format(Math.round(seconds / unit[1]), unit[0]) : near;
    time.title = at.toLocaleString();
  }
}

/** Replaces only the children that differ, so that the others keep their focus and input.
 * @param {Element} region @param {Element} fresh @returns {boolean} whether any did */
function reconcile(region, fresh) {
  const kept = new Map([...region.children].map((child) => [sources.get(child), child]));
  const wanted = [...fresh.children].map((child) => {
    const source = child.outerHTML;
    sources.set(child, source);
    const same = kept.get(source);
    kept.delete(source);
    return same ?? child;
  });
  const stale = [...region.children].filter((child) => !wanted.includes(child));
  for (const child of stale) child.remove();
  const hasChanged = stale.length > 0 || wanted.length !== region.children.length;
  for (const [index, child] of wanted.entries()) {
    const present = region.children[index] ?? null;
    if (present !== child) region.insertBefore(child, present);
  }
  return hasChanged;
}

/** A click that was aimed at one call must not land on another that has taken its place. */
function settle() {
  document.body.classList.add("settling");
  clearTimeout(settling);
  settling = setTimeout(() => document.body.classList.remove("settling"), SETTLE);
}

/** Fetches this page again, or posts a form to it. @param {URLSearchParams} [form] */
async function load(form) {
  const request = ++requests;
  const response = await fetch(location.href, form && { method: "POST", body: form });
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (new URL(response.url).pathname !== location.pathname) return location.reload();
  if (form) {
    document.getElementById("alert")?.replaceChildren(...all("#alert > *", page));
    if (request !== requests) return load();
  }
  if (request !== requests) return;
  const focused = document.activeElement?.id;
  for (const region of all("[data-live]")) {
    const fresh = page.getElementById(region.id);
    if (fresh && reconcile(region, fresh) && region.querySelector(".approve")) settle();
  }
  if (focused && document.activeElement === document.body) document.getElementById(focused)?.focus();
  showTimes();
}

/** @param {boolean} isOffline */
function showOffline(isOffline) {
  for (const notice of all("#offline")) notice.hidden = !isOffline;
}

const refresh = () => load().catch(() => showOffline(true));

/** @param {number | null} count the calls that wait, or null if the stream has broken */
function hear(count) {
  showOffline(count === null);
  waiting = count ?? waiting;
  document.title = waiting > 0 ? `(${waiting}) ${title}` : title;
  if (!document.hidden) void refresh();
}

/** @param {string} url */
function notify(url) {
  if (document.hasFocus() || globalThis.Notification?.permission !== "granted") return;
  const notification = new Notification("A call is waiting for you", { tag: url });
  notification.addEventListener("click", () => window.focus());
}

/** Browsers allow six connections to a host, so one tab listens for all. @param {string} url */
function listen(url) {
  const tabs = new BroadcastChannel(url);
  tabs.addEventListener("message", (message) => hear(message.data));
  /** @param {number | null} count */
  const tell = (count) => {
    if (count !== null && count > waiting) notify(url);
    hear(count);
    tabs.postMessage(count);
  };
  const connect = () => {
    const events = new EventSource(url);
    events.addEventListener("message", (message) => tell(Number(message.data)));
    events.addEventListener("error", () => {
      events.close();
      tell(null);
      setTimeout(connect, RECONNECT);
    });
    return new Promise(() => {});
  };
  void (navigator.locks ? navigator.locks.request(url, connect) : connect());
  document.addEventListener("visibilitychange", () => hear(waiting));
  hear(waiting);
}

document.addEventListener("submit", async (event) => {
  const { target: form, submitter } = event;
  if (!(form instanceof HTMLFormElement)) return;
  const question = submitter?.dataset.confirm ?? form.dataset.confirm;
  if (form.matches(".settling .approve, [aria-busy=true]") || (question && !confirm(question))) {
    return event.preventDefault();
  }
  if (!("inline" in form.dataset)) return;
  event.preventDefault();
  const fields = [...new FormData(form, submitter)].map(([name, value]) => [name, String(value)]);
  form.ariaBusy = "true";
  await load(new URLSearchParams(fields)).catch(() => showOffline(true));
  form.ariaBusy = null;
  if (!document.querySelector("#alert > *")) form.reset();
});

document.addEventListener("change", ({ target }) => {
  if (!(target instanceof HTMLElement)) return;
  target.closest("form")?.classList.add("changed");
  if (!(target instanceof HTMLInputElement && "all" in target.dataset)) return;
  for (const box of target.form?.elements ?? []) {
    if (box instanceof HTMLInputElement) box.checked = target.checked;
  }
});

document.addEventListener("click", async ({ target }) => {
  const button = target instanceof Element && target.closest("[data-copy], #notify");
  if (!(button instanceof HTMLElement)) return;
  if (button.id === "notify") {
    button.hidden = (await Notification.requestPermission()) !== "default";
    return;
  }
  const text = button.closest("figure")?.querySelector("pre") ?? button;
  getSelection()?.selectAllChildren(text);
  // There is no clipboard on plain HTTP, where the selection has to do.
  await navigator.clipboard?.writeText(text.textContent);
  button.textContent = navigator.clipboard ? "Copied" : "Selected";
});

// No single key decides: A only moves to the button, with the call's end in view.
document.addEventListener("keydown", (event) => {
  const focused = document.activeElement;
  if (event.key === "Escape") return all(".call").find((call) => call.contains(focused))?.focus();
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (focused?.matches("input, textarea, select")) return;
  const calls = all(".call");
  const index = calls.findIndex((call) => call.contains(focused));
  const current = calls[Math.max(index, 0)];
  if (!current) return;
  /** @type {Record<string, HTMLElement | undefined>} */
  const targets = {
    j: calls[index + 1],
    k: calls[index - 1],
    a: all(".approve button", current)[0],
    d: all("[name=reason]", current)[0],
  };
  const target = targets[event.key.toLowerCase()];
  if (!target) return;
  event.preventDefault();
  target.focus();
});

for (const child of all("[data-live] > *")) sources.set(child, child.outerHTML);
for (const button of all("#notify")) button.hidden = globalThis.Notification?.permission !== "default";
document.body.classList.add("scripted");
// Reloading the answer to a form then fetches the page, and does not post the form again.
history.replaceState(null, "", location.href);
showTimes();
setInterval(showTimes, TICK);
if (document.body.dataset.events) listen(document.body.dataset.events);
for (const form of document.forms) if ("atOnce" in form.dataset) form.submit();
