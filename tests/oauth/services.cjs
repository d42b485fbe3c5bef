// An identity provider, and a proxy that gives each request to the next replica. Both listen on loopback.
// Usage: jwt|opaque SECONDS, which is how long access tokens last. It prints their addresses as JSON,
// and then reads the replicas' ports as one line of JSON. It ends when its input does.
const { generateKeyPairSync } = require("node:crypto");
const http = require("node:http");
const net = require("node:net");
const readline = require("node:readline");

const [format, seconds] = process.argv.slice(2);
const SCOPE = "memory:read memory:write";
const GROUPS = { ann: ["developers"], ben: ["developers"] };

async function listen(server) {
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  return `http://127.0.0.1:${server.address().port}`;
}

async function startProvider() {
  const { default: Provider } = await import(require.resolve("oidc-provider"));
  const server = http.createServer();
  const issuer = await listen(server);
  const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  const provider = new Provider(issuer, {
    jwks: { keys: [privateKey.export({ format: "jwk" })] },
    scopes: ["openid", "offline_access", ...SCOPE.split(" ")],
    clients: [
      {
        client_id: "server",
        client_secret: "introspection-secret",
        grant_types: ["client_credentials"],
        response_types: [],
      },
      {
        client_id: "by-hand",
        application_type: "native",
        token_endpoint_auth_method: "none",
        grant_types: ["authorization_code", "refresh_token"],
        redirect_uris: ["http://127.0.0.1:33419/callback"],
      },
    ],
    extraTokenClaims: (context, { accountId }) =>
      accountId && { email: `${accountId}@example.com`, groups: GROUPS[accountId] ?? [] },
    features: {
      registration: { enabled: true },
      clientCredentials: { enabled: true },
      introspection: { enabled: true },
      revocation: { enabled: true },
      resourceIndicators: {
        enabled: true,
        getResourceServerInfo: (context, resource) => ({
          scope: SCOPE,
          audience: resource,
          accessTokenFormat: format,
          accessTokenTTL: Number(seconds),
        }),
      },
    },
  });
  server.on("request", provider.callback());
  return issuer;
}

function startProxy(ports) {
  let turn = 0;
  const next = () => ports[turn++ % ports.length];
  const server = http.createServer((request, response) => {
    const { method, url: path, headers } = request;
    const onward = http.request({ host: "127.0.0.1", port: next(), method, path, headers }, (answer) => {
      response.writeHead(answer.statusCode, answer.headers).flushHeaders();
      answer.pipe(response);
    });
    onward.on("error", () => response.destroy());
    response.on("close", () => response.writableFinished || onward.destroy());
    request.pipe(onward);
  });
  server.on("upgrade", (request, client) => {
    const onward = net.connect(next(), "127.0.0.1");
    const headers = Object.entries(request.headers).map(([name, value]) => `${name}: ${value}\r\n`);
    onward.write(`GET ${request.url} HTTP/1.1\r\n${headers.join("")}\r\n`);
    client.pipe(onward).pipe(client);
    client.on("error", () => onward.destroy());
    onward.on("error", () => client.destroy());
  });
  return listen(server);
}

async function main() {
  const print = console.log;
  console.info = console.error; // the provider's notices
  const ports = [];
  print(JSON.stringify({ issuer: await startProvider(), proxy: await startProxy(ports) }));
  for await (const line of readline.createInterface({ input: process.stdin })) {
    ports.push(...JSON.parse(line));
    print("ready");
  }
  process.exit(0);
}

main();
