// What a session's cookie is good for, and to whom.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import {
  EMAIL, PASSWORD, context, fill, follow, given, home, page, prepare, press, read, see, settled, states,
} from "./console_browser.ts";

export async function cookieAtAnotherPort(): Promise<void> {
  const [held] = await (await prepare()).hold("secret-product");
  const { url } = held.confirmation;
  await page.goto(url);
  const form = await page.locator("form.approve").innerHTML();
  let cookie = "";
  const neighbour = createServer((request, response) => {
    cookie = request.headers.cookie ?? "";
    response.setHeader("content-type", "text/html");
    response.end(`<a href="${url}">link</a><iframe src="${url}"></iframe><form method=post action="${url}">${form}</form>`);
  }).listen(0, "127.0.0.1");
  await once(neighbour, "listening");
  const tab = await context.newPage();
  const visitNeighbour = () => tab.goto(`http://127.0.0.1:${(neighbour.address() as AddressInfo).port}`);
  await visitNeighbour();
  assert.match(cookie, /mcpc-/, "the browser sends the cookie to every port");

  // Its page can neither frame the console nor send one of its forms.
  assert.equal(await tab.frameLocator("iframe").locator(".call").count(), 0);
  await tab.getByRole("button").click();
  await tab.getByText("Not allowed").waitFor();

  // Nor can it use the cookie itself, even knowing all that a form holds.
  const approval = await page.locator("form.approve input").evaluateAll((inputs) =>
    inputs.map((input) => [input.getAttribute("name") ?? "", input.getAttribute("value") ?? ""]),
  );
  const posts: [string, string[][]][] = [
    [url, approval],
    [`${home}/kill-switch`, [["action", "stop"], ...approval]],
    [`${home}/keys`, [["action", "issue"], ["name", "stolen"], ["role", "owner"], ...approval]],
    [`${home}/account`, [["action", "password"], ["current", PASSWORD], ["password", "another password"], ...approval]],
    [`${home}/account`, [["action", "sign-out"], ...approval]],
  ];
  const guesses: Record<string, string>[] = [{}, { "console-key": "" }, { "console-key": "0".repeat(64) }];
  for (const guess of guesses) {
    const init = { headers: { cookie, ...guess }, redirect: "manual" } as const;
    for (const [to, fields] of posts) {
      const answer = await fetch(to, { ...init, method: "POST", body: new URLSearchParams(fields) });
      assert.equal(answer.status, 403, to);
    }
    const pages = ["calls", `calls/${held.callId}`, "activity", "activity.csv", "members", "events"];
    for (const at of [...pages.map((name) => `${home}/${name}`), `${given.url}/oauth/sign-in/default/shop`]) {
      assert.doesNotMatch(await (await fetch(at, init)).text(), /secret-product|create_order|@example|data:|OAuth/, at);
    }
  }
  for (const value of cookie.split("; ").map((pair) => pair.slice(pair.indexOf("=") + 1))) {
    for (const [method, path] of [["GET", "/v1/workspaces/default/calls"], ["POST", "/mcp"]]) {
      const answer = await fetch(given.url + path, { method, headers: { authorization: `Bearer ${value}` } });
      assert.equal(answer.status, 401, path);
    }
  }
  assert.deepEqual(await states([held]), ["held"]);
  assert.equal((await read("")).killSwitch, false);

  // The member's own links, tabs and reloads need no new sign-in.
  await visitNeighbour();
  await tab.getByRole("link").click();
  await tab.getByText("secret-product").waitFor();
  await tab.reload();
  await tab.getByRole("button", { name: "Approve" }).click();
  await tab.getByText("Approved by").waitFor();
  neighbour.close();
}

export async function signedOutElsewhere(): Promise<void> {
  const [held] = await (await prepare()).hold("mug");
  await fill("reason", "Too many mugs");
  const tab = await context.newPage();
  await tab.goto(`${home}/account`);
  await tab.getByRole("button", { name: "Sign out" }).click();
  await tab.getByLabel("Email").fill(EMAIL);
  await press("Deny");
  await see("nothing was changed");
  await tab.getByLabel("Password").fill(PASSWORD);
  await tab.keyboard.press("Enter");
  await tab.getByText("asks to run").waitFor();
  await settled();
  await press("Deny");
  await see("Denied by");
  assert.match((await read(`calls/${held.callId}`)).reason, /Too many mugs/);
}

/** Here the workspace has the connector `notes`, whose issuer takes the cookie `user` as consent. */
export async function connectorSignIn(): Promise<void> {
  await page.goto(given.link);
  await fill("password", PASSWORD);
  await page.keyboard.press("Enter");
  await see("Approvals");
  await context.addCookies([{ name: "user", value: "ann", url: given.url }]);
  const link = `${given.url}/oauth/sign-in/default/notes?user=${EMAIL}`;
  const chat = createServer((_, response) => {
    response.setHeader("content-type", "text/html");
    response.end(`<a href="${link}">Sign in</a>`);
  }).listen(0, "127.0.0.1");
  await once(chat, "listening");
  await page.goto(`http://127.0.0.1:${(chat.address() as AddressInfo).port}`);
  await follow("Sign in");
  await follow("Continue");
  await see("Signed in to notes");
  await page.goto(`${home}/connectors/notes`);
  await page.getByRole("button", { name: "Sign out" }).waitFor();
  chat.close();
}
