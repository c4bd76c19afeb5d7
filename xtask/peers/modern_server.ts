// A server on the TypeScript SDK 2.x that takes only 2026-07-28. Its argument is `http` or `stdio`.
import { appendFileSync } from "node:fs";
import { createServer } from "node:http";

import { toNodeHandler } from "@modelcontextprotocol/node";
import { type CallToolResult, McpServer, createMcpHandler } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";

const notes: string[] = [];
let announceChange = (): void => {};

/** Appends a call to the file that the test reads, and answers it. */
function answer(name: string, args: object, result: Record<string, unknown>): CallToolResult {
  appendFileSync(process.env.CALL_LOG ?? "", `${JSON.stringify({ name, arguments: args })}\n`);
  return { content: [{ type: "text", text: JSON.stringify(result) }], structuredContent: result };
}

function build(): McpServer {
  const server = new McpServer({ name: "notes", version: "1.0.0" });
  server.registerTool("list_notes", { description: "List all notes." }, () =>
    answer("list_notes", {}, { notes }),
  );
  const inputSchema = z.object({ text: z.string().meta({ "x-mcp-header": "Text" }) });
  server.registerTool("create_note", { description: "Create a note.", inputSchema }, (args) => {
    const count = notes.push(args.text);
    announceChange();
    return answer("create_note", args, { count });
  });
  // The first note changes the list of tools.
  if (notes.length > 0) {
    server.registerTool("count_notes", { description: "Count the notes." }, () =>
      answer("count_notes", {}, { count: notes.length }),
    );
  }
  return server;
}

if (process.argv[2] === "stdio") {
  serveStdio(build, { legacy: "reject" });
} else {
  const handler = createMcpHandler(build, { legacy: "reject" });
  announceChange = () => handler.notify.toolsChanged();
  createServer(toNodeHandler(handler)).listen(Number(process.env.PORT), "127.0.0.1");
}
