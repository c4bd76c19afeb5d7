// An agent on the TypeScript SDK that searches, reads and writes, and prints each step.
// Its arguments are the URL; `v1`, `legacy` or `auto`; and `elicit` or `plain`.
import { once } from "node:events";

import * as v2 from "@modelcontextprotocol/client";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";

interface Agent {
  listTools(): Promise<{ tools: { name: string }[] }>;
  callTool(call: { name: string; arguments: Record<string, unknown> }): Promise<Record<string, unknown>>;
  close(): Promise<void>;
}

const [url, flavour, telling] = process.argv.slice(2);
const identity = { name: "shopper", version: "1.0.0" };
const capabilities = telling === "elicit" ? { elicitation: { url: {} } } : {};
const http = { requestInit: { headers: { authorization: `Bearer ${process.env.AGENT_KEY}` } } };

function say(step: object): void {
  console.log(JSON.stringify(step));
}

function openLink(request: { params: object }): { action: "accept" } {
  say({ elicit: request.params });
  return { action: "accept" };
}

async function connect(): Promise<[Agent, string | undefined]> {
  if (flavour === "v1") {
    const client = new Client(identity, { capabilities });
    if (telling === "elicit") client.setRequestHandler(ElicitRequestSchema, openLink);
    const transport = new StreamableHTTPClientTransport(new URL(url), http);
    await client.connect(transport);
    return [client, transport.protocolVersion];
  }
  const mode = flavour === "auto" ? "auto" : "legacy";
  const client = new v2.Client(identity, { capabilities, versionNegotiation: { mode } });
  if (telling === "elicit") client.setRequestHandler("elicitation/create", openLink);
  await client.connect(new v2.StreamableHTTPClientTransport(new URL(url), http));
  return [client, client.getNegotiatedProtocolVersion()];
}

const [agent, revision] = await connect();
const run = (name: string, args: object): Promise<Record<string, unknown>> =>
  agent.callTool({ name: "call_tool", arguments: { name, arguments: args } });

say({ revision, tools: (await agent.listTools()).tools.map((tool) => tool.name) });
say({ found: await agent.callTool({ name: "search_tools", arguments: { query: "order a mug" } }) });
say({ read: (await run("shop__list_products", {})).structuredContent });
let order = await run("shop__create_order", { productId: "mug" });
if (telling === "plain") {
  say({ plain: order.content });
  await once(process.stdin, "data");
  order = await run("shop__create_order", { productId: "mug" });
}
say({ written: order.structuredContent });
await agent.close();
