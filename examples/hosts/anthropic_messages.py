"""A turn loop on Anthropic Messages: `python anthropic_messages.py MODEL`, then a message on each line."""

import sys
from typing import Any

from anthropic import Anthropic
from scout import Tools

client, tools = Anthropic(), Tools("anthropic")
messages: list[Any] = []

for line in sys.stdin:
    messages.append({"role": "user", "content": line.strip()})
    while True:
        reply = client.messages.create(model=sys.argv[1], max_tokens=1024, messages=messages, **tools.select(messages))
        blocks = [block.model_dump(exclude_none=True) for block in reply.content]
        messages.append({"role": "assistant", "content": blocks})
        results = [
            {"type": "tool_result", "tool_use_id": block.id, "content": tools.call(block.name, block.input)}
            for block in reply.content
            if block.type == "tool_use"
        ]
        if not results:
            print("".join(block.text for block in reply.content if block.type == "text"))
            break
        messages.append({"role": "user", "content": results})
