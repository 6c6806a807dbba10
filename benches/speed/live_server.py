"""A minimal MCP server on stdio. Its tool `rename` replaces its other tool and announces that.

Given a file with a page of tools on each line, it lists those instead.
"""

import json
import sys
from pathlib import Path
from typing import Any


def send(**message: Any) -> None:
    sys.stdout.write(json.dumps({"jsonrpc": "2.0", **message}) + "\n")
    sys.stdout.flush()


def main() -> None:
    changing = "first"
    pages = [page for file in sys.argv[1:] for page in Path(file).read_text().splitlines()]
    for line in sys.stdin:
        request = json.loads(line)
        if "id" not in request:
            continue
        method, parameters = request["method"], request.get("params", {})
        if method == "initialize":
            about = {"capabilities": {"tools": {"listChanged": True}}, "serverInfo": {"name": "live", "version": "1"}}
            send(id=request["id"], result={"protocolVersion": "2025-11-25", **about})
        elif method == "tools/list" and pages:
            page = pages[int(parameters.get("cursor", 0))]
            print(f'{{"jsonrpc": "2.0", "id": {json.dumps(request["id"])}, "result": {page}}}', flush=True)
        elif method == "tools/list":
            names = ["echo", "rename", changing]
            tools = [{"name": name, "description": f"Runs {name}", "inputSchema": {"type": "object"}} for name in names]
            send(id=request["id"], result={"tools": tools})
        elif method == "tools/call":
            if parameters["name"] == "rename":
                changing = parameters["arguments"]["name"]
                send(method="notifications/tools/list_changed")
            send(id=request["id"], result={"content": [{"type": "text", "text": "done"}]})
        elif method == "ping":
            send(id=request["id"], result={})
        else:
            send(id=request["id"], error={"code": -32601, "message": "no such method"})


if __name__ == "__main__":
    main()
