"""A server on the Python SDK 1.x. Its argument is `http`, `sse` or `stdio`."""

import sys

from mcp.server.fastmcp import Context, FastMCP
from mcp.server.session import ServerSession
from pydantic import BaseModel

import notes

server = FastMCP("notes", log_level="WARNING", session_idle_timeout=notes.IDLE_TIMEOUT)
server.add_tool(notes.list_notes)
server.add_tool(notes.create_note)


class Dictation(BaseModel):
    text: str


@server.tool()
async def create_dictated_note(context: Context[ServerSession, None]) -> dict[str, int]:
    """Create a note whose text the user is asked for."""
    await context.report_progress(1, 2)
    answer = await context.elicit("What should the note say?", Dictation)
    if answer.action != "accept":
        raise ValueError("the user gave no text")
    return notes.create_note(answer.data.text)


if sys.argv[1] == "stdio":
    server.run("stdio")
else:
    notes.serve(server.sse_app() if sys.argv[1] == "sse" else server.streamable_http_app())
