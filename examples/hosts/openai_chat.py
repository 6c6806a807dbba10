"""A turn loop on OpenAI Chat Completions: `python openai_chat.py MODEL`, then a message on each line."""

import json
import sys
from typing import Any

from openai import OpenAI
from scout import Tools

client, tools = OpenAI(), Tools("openai-chat")
messages: list[Any] = []

for line in sys.stdin:
    messages.append({"role": "user", "content": line.strip()})
    while True:
        completion = client.chat.completions.create(model=sys.argv[1], messages=messages, **tools.select(messages))
        reply = completion.choices[0].message
        messages.append(reply.model_dump(exclude_none=True))
        if not reply.tool_calls:
            print(reply.content)
            break
        for call in reply.tool_calls:
            result = tools.call(call.function.name, json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
