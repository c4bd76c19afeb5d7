"""An agent on the Python SDK 2.x."""

import asyncio

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

import shopper


async def main() -> None:
    """Connects and shops."""
    elicit = shopper.open_link if shopper.TELLING == "elicit" else None
    async with httpx2.AsyncClient(headers=shopper.HEADERS, timeout=90) as http:
        transport = streamable_http_client(shopper.URL, http_client=http)
        async with Client(transport, mode=shopper.MODE, elicitation_callback=elicit) as client:
            await shopper.shop(client.protocol_version, await client.list_tools(), client.call_tool)


asyncio.run(main())
