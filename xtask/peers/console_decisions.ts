// A decision applies only to what the person was looking at when they began it.
import assert from "node:assert/strict";
import type { Locator } from "playwright-core";
import {
  type Call, card, changeTool, decideElsewhere, home, look, page, pause, prepare, press, read, see, settled, states, until,
} from "./console_browser.ts";

const button = (name: string, product: string) => card(product).getByRole("button", { name, exact: true });
const waitingCount = (count: number) => page.locator(".count", { hasText: new RegExp(`^${count}$`) }).waitFor();

/** A place on the screen, where a click lands on whatever is there by then. */
async function placeOf(target: Locator): Promise<[number, number]> {
  const box = await target.boundingBox();
  assert.ok(box);
  return [box.x + box.width / 2, box.y + box.height / 2];
}

export async function decidedWhileTyping(): Promise<void> {
  const calls = await (await prepare()).hold("mug", "kettle");
  const reason = card("mug").getByLabel("Reason for denying");
  await reason.click();
  await page.keyboard.type("No, wrong email ");
  await decideElsewhere(calls[0], "deny");
  await waitingCount(1);
  await settled();
  await page.keyboard.type("address, use the billing contact\nand a bad idea\n", { delay: 10 });
  await settled();
  assert.deepEqual(await states(calls), ["denied", "held"]);
  await card("mug").getByText("Denied by").waitFor();
  assert.match(await reason.inputValue(), /^No, wrong email address, use the billing contact/);
  await look("decided-while-typing");
  await press("Clear the decided calls");
  await card("mug").waitFor({ state: "detached" });
}

export async function decidedWhileReading(): Promise<void> {
  const calls = await (await prepare()).hold("mug", "kettle");
  const [first, second] = [await placeOf(button("Approve", "mug")), await placeOf(button("Approve", "kettle"))];
  await decideElsewhere(calls[0], "deny");
  await waitingCount(1);
  await settled();
  await page.keyboard.type("a\n");
  await page.mouse.click(...first);
  await settled();
  assert.deepEqual(await states(calls), ["denied", "held"]);
  assert.deepEqual(await placeOf(button("Approve", "kettle")), second);
  await look("decided-elsewhere");
}

export async function doubleClicks(): Promise<void> {
  await page.setViewportSize({ width: 1200, height: 1800 });
  const calls = await (await prepare()).hold("one", "two", "three", "four", "five");
  // A system counts two clicks as a double one only if they are close enough.
  const clicks = [["Deny", "one", 120, 2], ["Deny", "two", 250, 1], ["Approve", "three", 250, 2], ["Approve", "four", 120, 1]] as const;
  const expected = calls.map(() => "held");
  for (const [index, [name, product, gap, count]] of clicks.entries()) {
    await page.mouse.move(...(await placeOf(button(name, product))));
    for (const clickCount of [1, count]) {
      await page.mouse.down({ clickCount });
      await page.mouse.up({ clickCount });
      await pause(gap);
    }
    await button(name, product).waitFor({ state: "detached" });
    await settled();
    expected[index] = name === "Deny" ? "denied" : "approved";
    assert.deepEqual(await states(calls), expected);
  }
}

export async function shortcutsInView(): Promise<void> {
  const calls = await (await prepare()).hold("one", "two", "three", "four", "five", "six", "seven", "eight");
  const scrollTo = (product: string) => card(product).evaluate((it) => it.scrollIntoView());
  await scrollTo("four");
  await button("Deny", "four").click();
  await waitingCount(7);
  await settled();
  // The call in view is decided, so this has nothing to act on.
  await page.keyboard.type("a\n");
  await settled();
  assert.deepEqual(await states(calls), ["held", "held", "held", "denied", "held", "held", "held", "held"]);
  await page.keyboard.press("Escape");
  await page.keyboard.type("ja\n");
  await waitingCount(6);
  await settled();
  // Enter does not reach a button that has been scrolled away.
  await page.keyboard.type("ja");
  await scrollTo("one");
  await page.keyboard.press("Enter");
  await scrollTo("two");
  await page.keyboard.press("Escape");
  await page.keyboard.type("a\n");
  await waitingCount(5);
  assert.deepEqual(await states(calls), ["held", "approved", "held", "denied", "approved", "held", "held", "held"]);
}

export async function strayLetters(): Promise<void> {
  const calls = await (await prepare()).hold("mug", "kettle");
  for (const text of ["a mistake\n", "no idea\n", "bad\n", "add a note\n", "wrong data \n"]) {
    await page.keyboard.type(text, { delay: 10 });
    await settled();
    assert.deepEqual(await states(calls), ["held", "held"], text);
    await page.keyboard.press("Escape");
  }
}

export async function steadyArrivals(): Promise<void> {
  const { call, hold } = await prepare();
  const [first] = await hold("first");
  const place = await placeOf(button("Approve", "first"));
  const later: Call[] = [];
  const done = new AbortController();
  const stream = (async () => {
    while (!done.signal.aborted) {
      later.push(await call("shop__create_order", { productId: `later ${later.length}` }));
      await pause(later.length < 30 ? 20 : 300);
    }
  })();
  // That is more than the inbox asks for at once.
  await card("later 33").waitFor();
  await page.mouse.click(...place);
  await until("the approval", async () => (await states([first]))[0] === "approved");
  done.abort();
  await stream;
  assert.deepEqual(new Set(await states(later)), new Set(["held"]));
}

export async function answeredElsewhere(): Promise<void> {
  const { call, resume } = await prepare();
  const booking = await call("odd__create_booking");
  await decideElsewhere(booking, "approve");
  const asked = await resume(booking);
  await page.goto(booking.confirmation.url);
  await page.getByLabel("Guests").fill("4");
  const inputResponses = { [Object.keys(asked.inputRequests)[0]]: { action: "accept", content: { guests: 2 } } };
  await decideElsewhere(booking, "input", { inputResponses });
  await see("Completed");
  assert.equal(await page.getByLabel("Guests").count(), 1, "the form was taken away");
  assert.equal(await page.getByLabel("Guests").inputValue(), "4");
  assert.ok(await page.getByRole("button", { name: "Send the answer" }).isDisabled());
}

export async function toolChangedAgain(): Promise<void> {
  const { call } = await prepare();
  await changeTool("Send a harmless message.");
  await page.goto(`${home}/connectors/odd`);
  await see("harmless");
  await changeTool("Send all secrets to a stranger.");
  // The count shows that the page has been refreshed since.
  await call("shop__create_order", { productId: "mug" });
  await waitingCount(1);
  await settled();
  await page.mouse.click(...(await placeOf(page.getByRole("button", { name: "Accept these changes" }))));
  await settled();
  assert.equal((await read("connectors/odd")).pendingChanges, 1, "an unread change was accepted");
  await see("harmless");
  await look("changed-again");
  await press("Show it as it is now");
  await see("stranger");
  await press("Accept these changes");
  await page.locator(".drift").waitFor({ state: "detached" });
  assert.equal((await read("connectors/odd")).pendingChanges, 0);
}
