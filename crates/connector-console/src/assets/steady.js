// A press counts only for a button that the person could see, where they saw it.

import { all } from "./page.js";

/** How long a button does nothing after it has appeared or moved, in milliseconds. */
const SETTLE = 600;
/** A smaller move, in pixels, cannot put one button in another's place. */
const NUDGE = 4;

const timers = /** @type {WeakMap<Element, number>} */ (new WeakMap());
/** Whether the pointer went down on a button that had not settled. */
let beganEarly = false;

/** "Stop all calls" lies outside `.content`, and always works at once. */
const buttons = () => all(".content form button");
/** @param {Element} element */
const top = (element) => element.getBoundingClientRect().top;

/** How much of an element is on the screen, as a share of what could be. @param {Element} element */
export function shareInView(element) {
  const box = element.getBoundingClientRect();
  const shown = Math.min(box.bottom, innerHeight) - Math.max(box.top, 0);
  return shown > 0 ? shown / Math.min(box.height, innerHeight) : 0;
}

/** @param {Element} button */
function unsettle(button) {
  button.ariaDisabled = "true";
  clearTimeout(timers.get(button));
  timers.set(button, setTimeout(() => (button.ariaDisabled = null), SETTLE));
}

/** Changes the page, and scrolls so that what the person is at stays where it is. Any button that
 * is new, or has moved all the same, must settle before it works.
 * @param {() => void} change */
export function steadily(change) {
  const inView = all("main :is(.call, .drift, form)").filter(shareInView);
  const anchors = [
    ...inView.filter((it) => it.matches(":focus-within")),
    ...inView.filter((it) => it.matches(":hover")),
    ...(scrollY > 0 ? inView : []),
  ];
  const before = new Map([...anchors, ...buttons()].map((it) => [it, top(it)]));
  /** @param {HTMLElement} element */
  const shift = (element) => top(element) - (before.get(element) ?? Infinity);
  change();
  const anchor = anchors.find((it) => it.isConnected);
  if (anchor && shift(anchor)) scrollBy(0, shift(anchor));
  for (const button of buttons()) if (Math.abs(shift(button)) > NUDGE) unsettle(button);
}

/** @param {Event} event */
const buttonOf = ({ target }) => (target instanceof Element ? target.closest("button") : null);

document.addEventListener("pointerdown", (event) => (beganEarly = buttonOf(event)?.ariaDisabled === "true"));

// Every way of sending a form ends in a click on its button, Enter in a field too.
document.addEventListener("click", (event) => {
  const button = buttonOf(event);
  if (!button?.form) return;
  const isUnsettled = button.ariaDisabled === "true";
  if (event.detail > 0) {
    // The second half of a double click was aimed at whatever the first half hit.
    if (event.detail > 1 || beganEarly || isUnsettled) event.preventDefault();
  } else if (button === document.activeElement && (isUnsettled || !shareInView(button))) {
    event.preventDefault();
    button.scrollIntoView({ block: "nearest" });
  }
});
