"""A client on the Python SDK 1.x that does what reader.ts does."""

import asyncio
import json
import os
import sys

import httpx
from mcp import ClientSession, types
from mcp.client.streamable_http import streamable_http_client

URL, _, PREFIX = sys.argv[1:]
HEADERS = {"authorization": f"Bearer {os.environ['AGENT_KEY']}"}


async def main() -> None:
    """Connects, reads, and prints what it got."""
    async with (
        httpx.AsyncClient(headers=HEADERS, timeout=90) as http,
        streamable_http_client(URL, http_client=http) as (read, write, _),
        ClientSession(read, write) as client,
    ):
        await client.initialize()
        tools = (await client.list_tools()).tools
        resources = (await client.list_resources()).resources
        templates = (await client.list_resource_templates()).resourceTemplates
        prompts = (await client.list_prompts()).prompts
        result = await client.call_tool(f"{PREFIX}get-resource-links", {"count": 2})
        links = [block for block in result.content if isinstance(block, types.ResourceLink)]
        listed = await client.read_resource(resources[0].uri)
        linked = await client.read_resource(links[-1].uri)
        prompt = await client.get_prompt(f"{PREFIX}args-prompt", {"city": "Oslo"})
        ref = types.PromptReference(type="ref/prompt", name=f"{PREFIX}completable-prompt")
        completed = await client.complete(ref, {"name": "department", "value": "Eng"})
    got = {
        "counts": [len(tools), len(resources), len(templates), len(prompts)],
        "listed": listed.model_dump(mode="json")["contents"],
        "linked": linked.model_dump(mode="json")["contents"],
        "prompt": prompt.model_dump(mode="json")["messages"],
        "completion": completed.completion.values,
    }
    print(json.dumps(got))


asyncio.run(main())
