// Stands between the conformance suite and toolscout. The suite sends no key and knows its fixture tools by their
// bare names, so this adds the key and translates the names. All else, Host and Origin included, passes unchanged.
//
// Usage: relay.mjs URL KEY. It prints its own URL.

import http from "node:http";
import { buffer } from "node:stream/consumers";

const [url, key] = process.argv.slice(2);
const withServer = (text) => text.replace(/(^|"name":")(?=test_|json_schema_2020_12_tool)/, "$1fixture__");
const withoutServer = (text) => text.replaceAll('"name":"fixture__', '"name":"');

const relay = http.createServer(async (request, response) => {
  const body = withServer((await buffer(request)).toString());
  const { "transfer-encoding": _, ...headers } = request.headers;
  Object.assign(headers, { authorization: `Bearer ${key}`, "content-length": Buffer.byteLength(body) });
  if (headers["mcp-name"]) headers["mcp-name"] = withServer(headers["mcp-name"]);

  const onward = http.request(url, { method: request.method, headers }, (answer) => {
    const { "content-length": _, ...headers } = answer.headers;
    response.writeHead(answer.statusCode, headers).flushHeaders();
    let unfinishedLine = "";
    answer.setEncoding("utf8").on("data", (chunk) => {
      const text = unfinishedLine + chunk;
      const end = text.lastIndexOf("\n") + 1;
      response.write(withoutServer(text.slice(0, end)));
      unfinishedLine = text.slice(end);
    });
    answer.on("end", () => response.end(withoutServer(unfinishedLine)));
  });
  onward.on("error", () => response.destroy());
  response.on("close", () => onward.destroy());
  onward.end(body);
});
relay.listen(0, "127.0.0.1", () => console.log(`http://127.0.0.1:${relay.address().port}/mcp`));
