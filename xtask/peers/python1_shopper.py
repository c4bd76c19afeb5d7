"""An agent on the Python SDK 1.x."""

import asyncio

import httpx
from mcp import ClientSession
from mcp.client.streamable_http import streamable_http_client

import shopper


async def main() -> None:
    """Connects and shops."""
    elicit = shopper.open_link if shopper.TELLING == "elicit" else None
    async with (
        httpx.AsyncClient(headers=shopper.HEADERS, timeout=90) as http,
        streamable_http_client(shopper.URL, http_client=http) as (read, write, _),
        ClientSession(read, write, elicitation_callback=elicit) as session,
    ):
        revision = (await session.initialize()).protocolVersion
        await shopper.shop(revision, await session.list_tools(), session.call_tool)


asyncio.run(main())
