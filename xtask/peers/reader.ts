// A client on the TypeScript SDK that uses the resources and prompts of server-everything, and prints
// what it got. Its arguments are the URL; `v1`, `legacy` or `auto`; and what starts a prompt's name.
import * as v2 from "@modelcontextprotocol/client";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const [url, flavour, prefix] = process.argv.slice(2);
const identity = { name: "reader", version: "1.0.0" };
const http = { requestInit: { headers: { authorization: `Bearer ${process.env.AGENT_KEY}` } } };

async function connect(): Promise<Client | v2.Client> {
  if (flavour === "v1") {
    const client = new Client(identity);
    await client.connect(new StreamableHTTPClientTransport(new URL(url), http));
    return client;
  }
  const client = new v2.Client(identity, { versionNegotiation: { mode: flavour === "auto" ? "auto" : "legacy" } });
  await client.connect(new v2.StreamableHTTPClientTransport(new URL(url), http));
  return client;
}

const client = await connect();
const { tools } = await client.listTools();
const { resources } = await client.listResources();
const { resourceTemplates } = await client.listResourceTemplates();
const { prompts } = await client.listPrompts();
const links = await client.callTool({ name: `${prefix}get-resource-links`, arguments: { count: 2 } });
const link = (links.content as { uri?: string }[]).findLast((block) => block.uri)?.uri ?? "";
const ref = { type: "ref/prompt", name: `${prefix}completable-prompt` } as const;
console.log(
  JSON.stringify({
    counts: [tools.length, resources.length, resourceTemplates.length, prompts.length],
    listed: (await client.readResource({ uri: resources[0].uri })).contents,
    linked: (await client.readResource({ uri: link })).contents,
    prompt: (await client.getPrompt({ name: `${prefix}args-prompt`, arguments: { city: "Oslo" } })).messages,
    completion: (await client.complete({ ref, argument: { name: "department", value: "Eng" } })).completion.values,
  }),
);
await client.close();
