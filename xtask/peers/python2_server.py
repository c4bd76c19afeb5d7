"""A server on the Python SDK 2.x. Its argument is `http`, `sse` or `stdio`."""

import sys

from mcp.server.mcpserver import MCPServer

import notes

server = MCPServer("notes", log_level="WARNING")
server.add_tool(notes.list_notes)
server.add_tool(notes.create_note)

if sys.argv[1] == "stdio":
    server.run("stdio")
elif sys.argv[1] == "sse":
    notes.serve(server.sse_app())
else:
    notes.serve(server.streamable_http_app(session_idle_timeout=notes.IDLE_TIMEOUT))
