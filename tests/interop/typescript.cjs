// Usage: VERSION TRANSPORT URL TOKEN, or: VERSION stdio COMMAND ENVIRONMENT. Prints what the client saw.
const [version, transport, target, secret] = process.argv.slice(2);

const modules =
  version === "1"
    ? ["index", "stdio", "streamableHttp", "sse", "websocket"].map((name) => `sdk/client/${name}.js`)
    : ["client", "client/stdio"];
const sdk = Object.assign({}, ...modules.map((name) => require(`@modelcontextprotocol/${name}`)));
const authorised = { requestInit: { headers: { Authorization: `Bearer ${secret}` } } };
const connect = {
  stdio: () => new sdk.StdioClientTransport({ command: target, args: ["serve"], env: JSON.parse(secret) }),
  http: () => new sdk.StreamableHTTPClientTransport(new URL(target), authorised),
  sse: () => new sdk.SSEClientTransport(new URL(target), authorised),
  ws: () => new sdk.WebSocketClientTransport(new URL(`${target}?token=${secret}`)),
}[transport];

async function main() {
  const options = version === "2-auto" ? { versionNegotiation: { mode: "auto" } } : {};
  const client = new sdk.Client({ name: "interop", version: "1" }, options);
  await client.connect(connect());
  const tools = (await client.listTools()).tools.map((tool) => tool.name);
  await client.callTool({ name: "capture", arguments: { content: "The client says héllo." } });
  const found = await client.callTool({ name: "search", arguments: { query: "hello" } });
  await client.close();
  console.log(JSON.stringify({ tools, found: found.structuredContent }));
}

main();
