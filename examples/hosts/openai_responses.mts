// A turn loop on OpenAI Responses: `node openai_responses.mts MODEL`, then a message on each line.
// Set SCOUT_KEY to a key with the select and call rights.
import { createInterface } from "node:readline";
import OpenAI from "openai";

type Selection = { selection_id: string; tools: { name: string }[]; params: { tools?: OpenAI.Responses.Tool[] } };
type CallResult = { content: { text?: string }[] };

async function post<Answer>(path: string, body: object): Promise<Answer> {
  const response = await fetch((process.env.SCOUT_URL ?? "http://127.0.0.1:7700") + path, {
    method: "POST",
    headers: { Authorization: `Bearer ${process.env.SCOUT_KEY}`, "Content-Type": "application/json" },
    body: JSON.stringify(body),
  });
  const answer = (await response.json()) as Answer & { error: { message: string } };
  if (!response.ok) throw new Error(answer.error.message);
  return answer;
}

const client = new OpenAI();
const input: OpenAI.Responses.ResponseInputItem[] = [];
let previous: string[] = [];

for await (const line of createInterface({ input: process.stdin })) {
  input.push({ role: "user", content: line });
  for (;;) {
    const request = { messages: input, format: "openai-responses", previous, fallback: true };
    const { selection_id, tools, params } = await post<Selection>("/v1/select", request);
    previous = tools.map((tool) => tool.name);

    const response = await client.responses.create({ model: process.argv[2], input, ...params });
    input.push(...(response.output as OpenAI.Responses.ResponseInputItem[]));
    const calls = response.output.filter((item) => item.type === "function_call");
    if (calls.length === 0) {
      console.log(response.output_text);
      break;
    }
    for (const { name, arguments: text, call_id } of calls) {
      const output = await post<CallResult>("/v1/call", { name, arguments: JSON.parse(text), selection_id }).then(
        (result) => result.content.map((block) => block.text ?? "").join("\n"),
        (refusal: Error) => `error: ${refusal.message}`,
      );
      input.push({ type: "function_call_output", call_id, output });
    }
  }
}
