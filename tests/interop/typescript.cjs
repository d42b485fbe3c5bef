// Usage: VERSION TRANSPORT URL TOKEN, or: VERSION stdio COMMAND ENVIRONMENT. Prints what the client saw.
const [version, transport, target, secret] = process.argv.slice(2);

const modules =
  version === "1"
    ? ["sdk/types.js", ...["index", "stdio", "streamableHttp", "sse", "websocket"].map((name) => `sdk/client/${name}.js`)]
    : ["client", "client/stdio"];
const sdk = Object.assign({}, ...modules.map((name) => require(`@modelcontextprotocol/${name}`)));
const authorised = { requestInit: { headers: { Authorization: `Bearer ${secret}` } } };
const connect = {
  stdio: () => new sdk.StdioClientTransport({ command: target, args: ["serve"], env: JSON.parse(secret) }),
  http: () => new sdk.StreamableHTTPClientTransport(new URL(target), authorised),
  sse: () => new sdk.SSEClientTransport(new URL(target), authorised),
  ws: () => new sdk.WebSocketClientTransport(new URL(`${target}?token=${secret}`)),
}[transport];

const capabilities = { roots: {}, sampling: {}, elicitation: {} };
const sample = { role: "assistant", model: "m", content: { type: "text", text: '{"items": ["It greets."]}' } };
const answers = {
  "roots/list": ["ListRootsRequestSchema", { roots: [{ uri: process.env.ROOT_URI }] }],
  "sampling/createMessage": ["CreateMessageRequestSchema", sample],
  "elicitation/create": ["ElicitRequestSchema", { action: "accept", content: { confirm: true } }],
};

async function main() {
  const options = version === "2-auto" ? { versionNegotiation: { mode: "auto" } } : {};
  const client = new sdk.Client({ name: "interop", version: "1" }, { ...options, capabilities });
  const asked = new Set();
  for (const [method, [schema, answer]] of Object.entries(answers)) {
    client.setRequestHandler(version === "1" ? sdk[schema] : method, async () => {
      asked.add(method);
      return answer;
    });
  }
  await client.connect(connect());
  const tools = (await client.listTools()).tools.map((tool) => tool.name);
  await client.callTool({ name: "capture", arguments: { content: "The client says héllo." } });
  const found = await client.callTool({ name: "search", arguments: { query: "hello" } });
  await client.callTool({ name: "layer_distill", arguments: {} });
  const forgot = await client.callTool({ name: "forget", arguments: { filter: { type: "note" }, confirm: true } });
  await client.close();
  const { removed } = forgot.structuredContent;
  console.log(JSON.stringify({ tools, found: found.structuredContent, removed, asked: [...asked] }));
}

main();
