// As python_host.py, on either major version of the TypeScript SDK, which the second argument names.

import { createRequire } from "node:module";

const require = createRequire(`${process.env.PEERS}/npm/`);
const plan = JSON.parse(process.argv[2]);
const isFirstVersion = process.argv[3] === "1";
const modules = isFirstVersion
  ? ["sdk/client/index.js", "sdk/client/stdio.js", "sdk/client/streamableHttp.js", "sdk/types.js"]
  : ["client", "client/stdio"];
const sdk = Object.assign({}, ...modules.map((name) => require(`@modelcontextprotocol/${name}`)));
const seen = { questions: [], progress: [], results: [] };

const options = { capabilities: { elicitation: { form: {} } }, versionNegotiation: { mode: "auto" } };
const client = new sdk.Client({ name: "tests", version: "1" }, options);
client.setRequestHandler(isFirstVersion ? sdk.ElicitRequestSchema : "elicitation/create", ({ params }) => {
  seen.questions.push(params.message);
  return { action: "accept", content: plan.answers[params.message] ?? {} };
});
const transport = plan.url
  ? new sdk.StreamableHTTPClientTransport(new URL(plan.url), {
      requestInit: { headers: { Authorization: `Bearer ${plan.key}` } },
    })
  : new sdk.StdioClientTransport({ command: plan.command[0], args: plan.command.slice(1) });
if (isFirstVersion) {
  // It tells only its transport which revision it agreed on.
  const tell = transport.setProtocolVersion?.bind(transport);
  transport.setProtocolVersion = (revision) => {
    seen.revision = revision;
    tell?.(revision);
  };
}
await client.connect(transport);
seen.revision ??= client.getNegotiatedProtocolVersion();

const onprogress = ({ progress }) => seen.progress.push(progress);
const call = (params, options) => (isFirstVersion ? client.callTool(params, undefined, options) : client.callTool(params, options));
seen.listed = (await client.listTools()).tools.map((tool) => tool.name);
for (const [query, name, args] of plan.steps) {
  const found = await call({ name: "search_tools", arguments: { query } });
  const runner = found.structuredContent.tools.find((tool) => tool.name === name).call_with;
  seen.results.push({ runner, ...(await call({ name: runner, arguments: { name, arguments: args } }, { onprogress })) });
}
await client.close();
console.log(JSON.stringify(seen));
