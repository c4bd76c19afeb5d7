// Shortcuts for deciding calls. No single key decides: A only moves to the button.

import { all } from "./page.js";
import { shareInView } from "./steady.js";

/** After a letter that is no shortcut, the person is typing until they pause for this many milliseconds. */
const TYPING_PAUSE = 5000;
/** A letter that comes this soon after A or D shows that it began a word. */
const WORD_GAP = 1000;

let typingUntil = 0;
/** The button that A moved to. @type {Element | undefined} */
let aimedAt;

/** The call that the person is looking at, decided or not. */
function current() {
  const calls = all(".call");
  const focused = calls.find((call) => call.contains(document.activeElement));
  if (focused && shareInView(focused) >= 0.5) return focused;
  const most = Math.max(...calls.map(shareInView));
  // Layout is in fractions of a pixel, so two whole cards may not come out equal.
  return calls.find((call) => most > 0 && shareInView(call) > most - 0.01);
}

/** @param {string} key @param {HTMLElement} call */
function targetOf(key, call) {
  const calls = all(".call").filter((it) => it === call || it.dataset.seen);
  const index = calls.indexOf(call);
  if (key === "k") return calls[index - 1];
  if (key === "j") return call.dataset.seen && !call.contains(document.activeElement) ? call : calls[index + 1];
  const form = all(key === "a" ? ".approve" : ".deny", call)[0];
  const isReady = form && !form.querySelector(":disabled, [aria-disabled=true]");
  return isReady ? all("[name=reason], button", form)[0] : undefined;
}

document.addEventListener("pointerdown", () => (typingUntil = 0));

document.addEventListener("keydown", (event) => {
  const [focused, key] = [document.activeElement, event.key?.toLowerCase() ?? ""];
  const card = all(".call").find((call) => call.contains(focused));
  if (event.repeat && key === "enter" && !focused?.matches("textarea")) return event.preventDefault();
  if (key === "escape") {
    typingUntil = 0;
    return card?.focus({ preventScroll: true });
  }
  if (key.length !== 1 || event.ctrlKey || event.metaKey || event.altKey) return;
  if (focused?.matches("input, textarea, select")) return;
  const isTyping = event.timeStamp < typingUntil;
  // By itself, the space bar scrolls, or presses a button that Tab has led to.
  if (key === " " && !isTyping && focused !== aimedAt) return;
  if (isTyping || !"jkad".includes(key)) {
    typingUntil = event.timeStamp + TYPING_PAUSE;
    // The next space or Enter is part of the text, and must find no button.
    if (card && focused?.matches("button")) {
      event.preventDefault();
      card.focus({ preventScroll: true });
    }
    return;
  }
  const call = current();
  const target = call && targetOf(key, call);
  if (key === "a" || key === "d") typingUntil = event.timeStamp + WORD_GAP;
  if (!target) return;
  event.preventDefault();
  target.focus();
  aimedAt = key === "a" ? target : undefined;
});

// Sending ends the word, so that J can follow at once.
document.addEventListener("submit", () => (typingUntil = 0));
