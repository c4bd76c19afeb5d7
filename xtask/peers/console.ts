// A person's first day with the console, in a real browser. The end-to-end test `console` starts
// the service and two servers for it. With CONSOLE_SCREENSHOTS set, each page is saved there.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { chromium } from "playwright-core";

const given = JSON.parse(process.argv[2]) as Record<"url" | "link" | "operator" | "shop" | "odd" | "markup", string>;
const [EMAIL, PASSWORD] = ["owner@example.com", "correct horse battery"];
const home = `${given.url}/console/default`;

const browser = await chromium.launch({
  executablePath: process.env.MCP_CONNECTOR_BROWSER,
  args: ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"],
});
const context = await browser.newContext({ viewport: { width: 1200, height: 760 } });
context.setDefaultTimeout(90_000);
const page = await context.newPage();
const faults: string[] = [];
page.on("pageerror", (error) => faults.push(error.message));
page.on("console", (line) => void (line.text().includes("Content Security") && faults.push(line.text())));
page.on("dialog", (dialog) => void (dialog.type() === "confirm" ? dialog.accept() : faults.push("a script ran")));

const see = (text: string) => page.getByText(text).filter({ visible: true }).first().waitFor();
const press = (name: string) => page.getByRole("button", { name, exact: true }).click();
const follow = (name: string) => page.getByRole("link", { name }).first().click();
const fill = (name: string, value: string) => page.locator(`[name="${name}"]`).fill(value);
const settled = () => page.locator("body:not(.settling)").waitFor();

async function turnOn(name: string): Promise<void> {
  await page.getByRole("switch", { name, exact: true }).click();
  await page.getByRole("switch", { name, exact: true, checked: true }).waitFor();
}

async function rest(key: string, path: string, body: object = {}): Promise<any> {
  const request = { method: "POST", headers: { authorization: `Bearer ${key}` }, body: JSON.stringify(body) };
  const response = await fetch(`${given.url}/v1/workspaces/default/${path}`, request);
  assert.ok(response.ok, `${path}: ${response.status}`);
  return response.json();
}

/** What must hold on every page, at the width of a phone and of a desktop. */
async function look(name: string): Promise<void> {
  await page.locator("body.scripted").waitFor();
  assert.equal(await page.locator("main img[onerror], main script").count(), 0, `${name} has foreign markup`);
  for (const [device, width] of [["phone", 375], ["desktop", 1200]] as const) {
    await page.setViewportSize({ width, height: 760 });
    assert.equal(await page.evaluate("document.documentElement.scrollWidth"), width, `${name} overflows a ${device}`);
    const directory = process.env.CONSOLE_SCREENSHOTS;
    if (!directory) continue;
    const height = Math.min(await page.evaluate<number>("document.documentElement.scrollHeight"), 1500);
    await page.setViewportSize({ width, height });
    for (const colorScheme of ["dark", "light"] as const) {
      await page.emulateMedia({ colorScheme });
      await page.screenshot({ path: `${directory}/${name}-${device}-${colorScheme}.png` });
    }
  }
}

async function signIn(email: string, password: string): Promise<void> {
  await fill("email", email);
  await fill("password", password);
  await Promise.all([page.waitForEvent("load"), page.keyboard.press("Enter")]);
}

// The first sign-in.
await page.goto(given.link);
await look("password");
await fill("password", PASSWORD);
await page.keyboard.press("Enter");
await see("Four steps to your first approval");
await look("first-steps");

// A connector, which fails with a wrong token and builds with the right one.
await follow("Connectors");
await look("no-connectors");
await follow("Add a connector");
await fill("url", given.shop);
await fill("name", "My Shop");
await press("Add and build");
await see("must match");
await fill("name", "shop");
await fill("token", "wrong");
await look("add-connector");
await press("Add and build");
await see("The build failed");
await look("failed-connector");
await follow("Edit");
await look("edit-connector");
await fill("token", "shop-token");
await press("Save");
await turnOn("Allow create_order");
await page.getByLabel("Select list_orders").check();
await page.getByLabel("Select get_order").check();
await look("connector");
await press("Disable");
await page.getByRole("switch", { name: "Enable get_order", checked: false }).waitFor();
await follow("Turn them on in Settings");
await turnOn("Agent writes");
await look("settings");

await follow("Keys");
await fill("name", "Claude Code");
await press("Make key");
await see("claude mcp add");
await look("keys");
const agent = await page.locator(".copyable pre").first().innerText();
const call = (tool: string, args: object = {}) => rest(agent, "calls", { tool, arguments: args });
const resume = (held: { callId: string }) => rest(agent, `calls/${held.callId}/resume`);
assert.equal((await call("shop__list_orders")).gate, "tool_enabled");
assert.equal((await call("shop__list_products")).status, "completed");

await follow("Members");
await fill("email", "approver@example.com");
await press("Add member");
await see("/console/password?token=");
await look("members");

// A write appears in the open inbox, and is approved by keyboard. More tabs than the browser has
// connections do not stall it.
const tabs = await Promise.all(Array.from({ length: 7 }, () => context.newPage()));
for (const tab of tabs) await tab.goto(`${home}/notices`);
await page.bringToFront();
await follow("Approvals");
await see("Nothing is waiting");
const order = { productId: "mug", quantity: 2 };
const first = await call("shop__create_order", order);
await see("asks to run");
for (const tab of tabs) await tab.close();
await settled();
await page.keyboard.press("a");
assert.equal((await resume(first)).requiresConfirmation, true, "one key approves nothing");
await page.keyboard.press("Enter");
await see("Nothing is waiting");
assert.equal((await resume(first)).status, "completed");
await see("Completed");
await look("inbox-empty");
await follow("create_order");
await see("2800");
await look("call-completed");

// The same again carries a warning. A reason that is being typed survives a new arrival.
const again = await call("shop__create_order", order);
await follow("Approvals");
await see("An identical call already ran");
await look("inbox");
await page.keyboard.press("d");
await page.keyboard.type("We have ");
const other = await call("shop__create_order", { productId: "kettle" });
await see("kettle");
await page.keyboard.type("enough mugs\n");
await see("Denied");
assert.match((await resume(again)).reason, /We have enough mugs/);

// Others' text stays text.
await rest(given.operator, "connectors", { name: "odd", url: given.odd, providedArguments: { tenant: "acme" } });
await page.goto(`${home}/connectors/odd`);
await see("onerror=alert(1)>U+202E");
await page.getByLabel("Select every tool").check();
await press("Allow writes");
await page.getByRole("switch", { name: "Allow send_message", checked: true }).waitFor();
const message = { to: ["team@example.com", "ops@example.com"], body: `Hello,\n${given.markup}`, options: { urgent: true, retries: 3 } };
const odd = await rest(agent, "calls", { tool: "odd__send_message", arguments: message, callId: `a/b?c ${given.markup.slice(0, 30)}` });

// Signing in returns to the call.
await page.getByLabel("Your account").click();
await look("account");
await press("Sign out");
await see("No password yet");
await page.goto(odd.confirmation.url);
await look("sign-in");
await signIn(EMAIL, PASSWORD);
await see("The arguments hold invisible characters");
const shown = await page.locator(".arguments").innerText();
assert.ok(shown.includes("<img src=x onerror=alert(1)>U+202E") && shown.includes("U+001B"), shown);
assert.match(shown, /tenant\s+provided\s+acme/);
await look("call");
await press("Approve");
await see("It runs when the agent comes back");
assert.equal((await resume({ callId: encodeURIComponent(odd.callId) })).status, "failed");
await page.locator(".outcome").getByText("onerror=alert(1)>").waitFor();

// A server's question.
const booking = await call("odd__create_booking");
await page.goto(booking.confirmation.url);
await press("Approve");
await see("It runs when the agent comes back");
assert.equal((await resume(booking)).status, "inputRequired");
await page.getByLabel("Guests").fill("4");
await page.getByLabel("Room").selectOption("terrace");
await look("question");
await press("Send the answer");
await see("What the server answered");
assert.deepEqual((await resume(booking)).output.content, { guests: 4, room: "terrace" });

// A changed tool.
await page.goto(`${home}/connectors/odd`);
console.log("change the tools");
await page.locator("ins").getByText("onerror=alert(1)>").waitFor();
await look("changed-tools");
await press("Accept these changes");
await page.locator(".drift").waitFor({ state: "detached" });

// A page on another port is the same site, so the browser does send it the cookie.
await page.goto(other.confirmation.url);
const form = await page.locator("form.approve").innerHTML();
const stranger = createServer((_, response) => {
  response.setHeader("content-type", "text/html");
  response.end(`<iframe src="${page.url()}"></iframe><form method=post action="${page.url()}">${form}</form>`);
}).listen(0, "127.0.0.1");
await once(stranger, "listening");
const elsewhere = await context.newPage();
await elsewhere.goto(`http://127.0.0.1:${(stranger.address() as AddressInfo).port}`);
assert.equal(await elsewhere.frameLocator("iframe").locator(".call").count(), 0, "the console was framed");
await elsewhere.getByRole("button").click();
await elsewhere.getByText("did not come from a current page").waitFor();
assert.equal((await resume(other)).requiresConfirmation, true);
await elsewhere.close();
stranger.close();

// The kill switch stops reads, and writes that are already approved.
await press("Approve");
await see("It runs when the agent comes back");
await press("Stop all calls");
await see("The kill switch is on");
assert.equal((await call("shop__list_products")).gate, "kill_switch");
assert.equal((await resume(other)).gate, "kill_switch");
await follow("Connectors");
await look("connectors-stopped");
await press("Resume calls");
await page.getByRole("button", { name: "Stop all calls" }).waitFor();

await follow("Notices");
await see("failed to build");
await look("notices");
await follow("Activity");
await look("activity");
await page.getByLabel("Outcome").selectOption("denied");
await Promise.all([page.waitForEvent("load"), press("Filter")]);
assert.equal(await page.locator("tbody tr").count(), 1);
const csv = await context.request.get(given.url + (await page.getByText("Export CSV").getAttribute("href")));
assert.equal((await csv.text()).trim().split("\n").length, 2);

// The link is used up, and guessing comes to an end.
await page.goto(given.link);
await see("This link no longer works");
await look("dead-link");
await follow("Get a new link");
await look("forgot");
await follow("Back to sign in");
for (let attempt = 0; attempt < 10; attempt++) await signIn(EMAIL, "not the password");
await see("is wrong");
await signIn(EMAIL, PASSWORD);
await see("Too many attempts");

assert.deepEqual(faults, []);
await browser.close();
