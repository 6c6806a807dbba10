"""A host on either major version of the Python SDK. It follows the plan in its argument and prints what it saw.

For each step of the plan it searches, and runs the wanted tool as the search said to. It accepts every form.
"""

import asyncio
import contextlib
import importlib
import importlib.metadata
import json
import sys
from typing import Any

plan = json.loads(sys.argv[1])
is_first_version = importlib.metadata.version("mcp").startswith("1.")
mcp = importlib.import_module("mcp")
httpx = importlib.import_module("httpx" if is_first_version else "httpx2")
streamable = importlib.import_module("mcp.client.streamable_http")
seen: dict[str, Any] = {"questions": [], "progress": [], "results": []}


async def accept(_context: Any, form: Any) -> Any:
    seen["questions"].append(form.message)
    return mcp.types.ElicitResult(action="accept", content=plan["answers"].get(form.message, {}))


async def note_progress(progress: float, _total: float | None, _message: str | None) -> None:
    seen["progress"].append(progress)


async def connect(stack: contextlib.AsyncExitStack) -> Any:
    if "url" in plan:
        http = httpx.AsyncClient(headers={"Authorization": f"Bearer {plan['key']}"}, timeout=120, trust_env=False)
        transport = streamable.streamable_http_client(plan["url"], http_client=await stack.enter_async_context(http))
    else:
        transport = mcp.stdio_client(mcp.StdioServerParameters(command=plan["command"][0], args=plan["command"][1:]))
    if not is_first_version:
        client = await stack.enter_async_context(mcp.Client(transport, elicitation_callback=accept))
        seen["revision"] = client.protocol_version
        return client
    read, write, *_ = await stack.enter_async_context(transport)
    session = await stack.enter_async_context(mcp.ClientSession(read, write, elicitation_callback=accept))
    seen["revision"] = (await session.initialize()).protocolVersion
    return session


async def main() -> None:
    async with contextlib.AsyncExitStack() as stack:
        client = await connect(stack)
        seen["listed"] = [tool.name for tool in (await client.list_tools()).tools]
        for query, name, arguments in plan["steps"]:
            found = json.loads((await client.call_tool("search_tools", {"query": query})).content[0].text)
            runner = {tool["name"]: tool["call_with"] for tool in found["tools"]}[name]
            call = {"name": name, "arguments": arguments}
            result = await client.call_tool(runner, call, progress_callback=note_progress)
            seen["results"].append({"runner": runner, **result.model_dump(mode="json", by_alias=True)})
    print(json.dumps(seen))


asyncio.run(main())
