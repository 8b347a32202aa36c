// An MCP client for the tests: node client.mjs MODULES CALLS COMMAND ARG...
// It prints the tools' names, and then the result of each call in CALLS, a JSON array of {name, arguments}.
// A call gives up after three seconds without progress.

/** @type {string[]} */
const [modules, calls, command, ...args] = process.argv.slice(2);
const sdk = `${modules}/@modelcontextprotocol/sdk/dist/esm/client`;
const { Client } = await import(`${sdk}/index.js`);
const { StdioClientTransport } = await import(`${sdk}/stdio.js`);

const client = new Client({ name: "test", version: "1" });
await client.connect(new StdioClientTransport({ command, args, env: process.env }));
/** @type {{tools: {name: string}[]}} */
const { tools } = await client.listTools();
console.log(`tools: ${tools.map((tool) => tool.name).join(" ")}`);

for (const call of JSON.parse(calls)) {
  const onprogress = (/** @type {{progress: number}} */ { progress }) => console.log(`progress ${progress}`);
  /** @type {{isError?: boolean, content: {text: string}[]}} */
  const result = await client.callTool(call, undefined, { timeout: 3000, resetTimeoutOnProgress: true, onprogress });
  console.log(`${result.isError ? "failed" : "ok"}: ${result.content[0].text}`);
}
await client.close();
