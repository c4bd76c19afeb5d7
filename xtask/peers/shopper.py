"""What both Python agents do: search, read and write, and print each step.

Their arguments are the URL; `legacy` or `auto`; and `elicit` or `plain`.
"""

import asyncio
import json
import os
import sys
from collections.abc import Awaitable, Callable
from typing import Any

from mcp.types import CallToolResult, ElicitRequestParams, ElicitResult, ListToolsResult

URL, MODE, TELLING = sys.argv[1:]
HEADERS: dict[str, str] = {"authorization": f"Bearer {os.environ['AGENT_KEY']}"}


def say(**step: object) -> None:
    """Prints a step for the test to read."""
    print(json.dumps(step), flush=True)


async def open_link(context: object, params: ElicitRequestParams) -> ElicitResult:
    """Stands in for a user who opens the link."""
    say(elicit=params.model_dump(mode="json"))
    return ElicitResult(action="accept")


async def shop(
    revision: object,
    listed: ListToolsResult,
    call_tool: Callable[[str, dict[str, Any]], Awaitable[CallToolResult]],
) -> None:
    """Orders a mug."""

    async def call(tool: str, **arguments: object) -> dict[str, Any]:
        return (await call_tool(tool, arguments)).model_dump(mode="json", by_alias=True)

    async def order() -> dict[str, Any]:
        return await call("call_tool", name="shop__create_order", arguments={"productId": "mug"})

    say(revision=revision, tools=[tool.name for tool in listed.tools])
    say(found=await call("search_tools", query="order a mug"))
    say(read=(await call("call_tool", name="shop__list_products"))["structuredContent"])
    result = await order()
    if TELLING == "plain":
        say(plain=result["content"])
        await asyncio.to_thread(input)
        result = await order()
    say(written=result["structuredContent"])
