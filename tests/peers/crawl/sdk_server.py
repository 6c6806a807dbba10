"""A server on either major version of the Python SDK, whose `grow` tool adds a tool and announces it.

Usage: sdk_server.py stdio | streamable-http PORT | sse PORT
"""

import importlib
import importlib.metadata
import sys

transport, *port = sys.argv[1:]
address = {"host": "127.0.0.1", "port": int(port[0])} if port else {}
is_first_version = importlib.metadata.version("mcp").startswith("1.")
sdk = importlib.import_module("mcp.server.fastmcp" if is_first_version else "mcp.server.mcpserver")
server = sdk.FastMCP("garden", **address) if is_first_version else sdk.MCPServer("garden")


def water_plants(litres: int) -> str:
    """Waters the plants in the garden."""
    return f"poured {litres} litres"


async def grow(context: sdk.Context) -> str:  # type: ignore[name-defined]
    """Adds a tool."""
    server.add_tool(water_plants)
    await (context.session.send_tool_list_changed() if is_first_version else context.notify_tools_changed())
    return "grown"


server.add_tool(grow)
server.run(transport, **({} if is_first_version else address))
