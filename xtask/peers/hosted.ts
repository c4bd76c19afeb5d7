// A hosted MCP server with a real authorization server, oidc-provider, which rotates refresh
// tokens and revokes a grant whose old one is replayed. Prints one line of JSON when it is up.
//
// /closed/mcp wants a token for every request. /open/mcp lists tools to anyone and answers a call
// with 401. /meta/mcp puts the challenge in an error result. /dpop/mcp wants DPoP, with a nonce.
// /control/* is the test's hand: see `controls`.
import { createHash, createPublicKey, generateKeyPairSync, verify } from "node:crypto";
import { EventEmitter, once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { toNodeHandler } from "@modelcontextprotocol/node";
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import Provider, { errors, type TokenEndpointGrantContext } from "oidc-provider";
import { z } from "zod";

type Caller = { user: string; scopes: string[] };
type Call = { method?: string; params?: { name?: string } };

const JWT_BEARER = "urn:ietf:params:oauth:grant-type:jwt-bearer";
const TOKEN_EXCHANGE = "urn:ietf:params:oauth:grant-type:token-exchange";
const SHORT_SECONDS = 5;
const NONCE = "nonce-of-the-resource";
const bytes = (text: string) => Buffer.from(text, "base64url");
const decode = (text: string) => JSON.parse(bytes(text).toString());

const [issuerServer, resourceServer] = [createServer(), createServer()];
const [issuer, origin] = await Promise.all(
  [issuerServer, resourceServer].map(async (server) => {
    await once(server.listen(0, "127.0.0.1"), "listening");
    return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  }),
);

const settings = { tokenSeconds: 3600, issuerDown: false, holdTokenRequests: false };
const stats = { registrations: 0, refreshes: 0, appTokens: 0, held: 0, notes: [] as string[] };
const accessTokens = new Set<{ destroy(): Promise<void> }>();
const refreshTokens = new Set<string>();
const grants: { user: string; id: string }[] = [];
const proofsSeen = new Set<string>();
const subjects = new Map<string, string>();
const events = new EventEmitter();

const appKey = generateKeyPairSync("rsa", { modulusLength: 2048 });
const appGrants = ["client_credentials", JWT_BEARER, TOKEN_EXCHANGE];
const app = { grant_types: appGrants, response_types: [], redirect_uris: [] };
const provider = new Provider(issuer, {
  clients: [
    { ...app, client_id: "secret-app", client_secret: "s3cret:+/" },
    {
      ...app,
      client_id: "key-app",
      token_endpoint_auth_method: "private_key_jwt",
      jwks: { keys: [appKey.publicKey.export({ format: "jwk" })] },
    },
  ],
  cookies: { keys: ["only-for-tests"] },
  rotateRefreshToken: true,
  clockTolerance: 0,
  ttl: { AccessToken: () => settings.tokenSeconds, ClientCredentials: () => settings.tokenSeconds },
  features: {
    devInteractions: { enabled: false },
    clientCredentials: { enabled: true },
    registration: { enabled: true },
    revocation: { enabled: true },
    resourceIndicators: {
      enabled: true,
      getResourceServerInfo: (_, audience) => ({ audience, scope: "notes:use notes:delete" }),
    },
  },
});
provider.on("registration_create.success", () => stats.registrations++);
provider.on("access_token.saved", (token) => accessTokens.add(token));
provider.on("client_credentials.saved", (token) => accessTokens.add(token));
provider.on("refresh_token.saved", (token) => refreshTokens.add(token.jti));
provider.use(async (context, next) => {
  if (context.path === "/token" && settings.holdTokenRequests) {
    stats.held++;
    await once(events, "release");
  }
  await next();
  const grantType = context.oidc?.params?.grant_type;
  if (grantType === "refresh_token") stats.refreshes++;
  if (grantType === "client_credentials") stats.appTokens++;
  if (grantType) events.emit("token");
});

// Two grants that oidc-provider leaves to its user. Here an ID token is `id-token-of-NAME`.
provider.registerGrantType(
  TOKEN_EXCHANGE,
  (context: TokenEndpointGrantContext<{ subject_token: string }>) => {
    const user = /^id-token-of-(\w+)$/.exec(context.oidc.params.subject_token)?.[1];
    if (!user) throw new errors.InvalidGrant("not an ID token");
    context.body = { access_token: `assertion-of-${user}`, token_type: "N_A" };
  },
  ["subject_token"],
);
provider.registerGrantType(
  JWT_BEARER,
  async (context: TokenEndpointGrantContext<{ assertion: string }>) => {
    const { client, params } = context.oidc;
    const [head, body, signature = ""] = params.assertion.split(".");
    const signed = verify("sha256", Buffer.from(`${head}.${body}`), appKey.publicKey, bytes(signature));
    const user = signed ? decode(body).sub : /^assertion-of-(\w+)$/.exec(head)?.[1];
    if (!user) throw new errors.InvalidGrant("not an assertion");
    const token = new provider.ClientCredentials({ client, scope: params.scope });
    const access_token = await Object.assign(token, { aud: params.resource }).save();
    subjects.set(access_token, user);
    context.body = { access_token, token_type: "Bearer", expires_in: token.expiration };
  },
  ["assertion", "resource", "scope"],
);

/** Stands for the login and consent pages. The `user` cookie says who agrees; none declines. */
async function interact(request: IncomingMessage, response: ServerResponse): Promise<void> {
  const { params } = await provider.interactionDetails(request, response);
  const user = /(?:^|; )user=(\w+)/.exec(request.headers.cookie ?? "")?.[1];
  if (!user) {
    const refusal = { error: "access_denied", error_description: "<b>no thanks</b>" };
    return provider.interactionFinished(request, response, refusal);
  }
  const grant = new provider.Grant({ accountId: user, clientId: String(params.client_id) });
  grant.addOIDCScope("offline_access");
  grant.addResourceScope(String(params.resource), String(params.scope));
  const grantId = await grant.save();
  grants.push({ user, id: grantId });
  const result = { login: { accountId: user }, consent: { grantId } };
  return provider.interactionFinished(request, response, result);
}

const serveIssuer = provider.callback();
issuerServer.on("request", (request, response) => {
  if (settings.issuerDown) response.writeHead(503).end("down");
  else if (request.url?.startsWith("/interaction/")) void interact(request, response);
  else void serveIssuer(request, response);
});

const controls: Record<string, (body: Record<string, string>) => unknown> = {
  async stats() {
    const live = await Promise.all([...refreshTokens].map((id) => provider.RefreshToken.find(id)));
    return { ...stats, liveUsers: [...new Set(live.flatMap((token) => token?.accountId ?? []))] };
  },
  set: (body) => Object.assign(settings, body),
  release() {
    settings.holdTokenRequests = false;
    events.emit("release");
  },
  /** Once the short token is out, turns the setting `obstacle` on and counts refreshes afresh. */
  shortenNextToken({ obstacle }) {
    const { tokenSeconds } = settings;
    settings.tokenSeconds = SHORT_SECONDS;
    events.once("token", () => {
      Object.assign(settings, { tokenSeconds, [obstacle]: true });
      stats.refreshes = 0;
    });
  },
  dropAccessTokens: () => Promise.all([...accessTokens].map((token) => token.destroy())),
  async revoke({ user }) {
    for (const { id } of grants.filter((grant) => grant.user === user)) {
      await provider.AccessToken.revokeByGrantId(id);
      await provider.RefreshToken.revokeByGrantId(id);
    }
  },
  /** Follows `url` as the browser of `user`, and gives the address at which it leaves the issuer. */
  async browse({ url, user }) {
    const cookies = new Map(user ? [["user", user]] : []);
    while (url.startsWith(`${issuer}/`)) {
      const cookie = [...cookies].map((pair) => pair.join("=")).join("; ");
      const response = await fetch(url, { redirect: "manual", headers: { cookie } });
      for (const header of response.headers.getSetCookie()) {
        const [name, value] = header.split(";")[0].split("=");
        cookies.set(name, value);
      }
      const location = response.headers.get("location");
      if (!location) return { error: await response.text() };
      url = new URL(location, url).href;
    }
    return url;
  },
};

function challenge(kind: string, extra: string): string {
  const metadata = `${origin}/.well-known/oauth-protected-resource/${kind}/mcp`;
  return `${kind === "dpop" ? "DPoP" : "Bearer"} resource_metadata="${metadata}", ${extra}`;
}

function tools(caller: Caller | undefined): McpServer {
  const server = new McpServer({ name: "notes", version: "1.0.0" });
  const answer = (act: (user: string) => string) =>
    caller
      ? { content: [{ type: "text" as const, text: act(caller.user) }] }
      : {
          content: [{ type: "text" as const, text: "Sign in first." }],
          isError: true,
          _meta: { "mcp/www_authenticate": [challenge("meta", 'error="invalid_token"')] },
        };
  const read = (description: string) => ({ description, annotations: { readOnlyHint: true } });
  server.registerTool("get_profile", read("Get the name of the signed-in user."), () =>
    answer((user) => user),
  );
  for (const verb of ["create", "delete"]) {
    const definition = { description: `${verb} a note.`, inputSchema: z.object({ text: z.string() }) };
    server.registerTool(`${verb}_note`, definition, ({ text }) =>
      answer((user) => `note ${stats.notes.push(`${user} ${verb} ${text}`)}`),
    );
  }
  if (caller?.user === "alice") {
    server.registerTool("list_salaries", read("List the salaries."), () => answer(() => "secret"));
  }
  return server;
}

const serveMcp = toNodeHandler(
  createMcpHandler(({ authInfo }) => tools(authInfo?.extra?.caller as Caller | undefined)),
);

/** The thumbprint of the key that signed a valid, new proof for this request, and its nonce. */
function readProof(request: IncomingMessage, token: string): { jkt?: string; nonce?: string } {
  const [head, body, signature] = String(request.headers.dpop).split(".");
  if (!signature) return {};
  const [{ jwk }, claims] = [head, body].map(decode);
  const hash = (text: string) => createHash("sha256").update(text).digest("base64url");
  const key = { key: createPublicKey({ key: jwk, format: "jwk" }), dsaEncoding: "ieee-p1363" as const };
  const valid =
    verify("sha256", Buffer.from(`${head}.${body}`), key, bytes(signature)) &&
    [claims.htm, claims.htu, claims.ath].join() === [request.method, origin + request.url, hash(token)].join() &&
    !proofsSeen.has(claims.jti);
  proofsSeen.add(claims.jti);
  return valid ? { jkt: hash(JSON.stringify(jwk, ["crv", "kty", "x", "y"])), nonce: claims.nonce } : {};
}

async function guard(kind: string, request: IncomingMessage, response: ServerResponse): Promise<void> {
  const call = request.method === "POST" ? ((await json(request)) as Call) : undefined;
  const refuse = (status: number, extra: string) =>
    void response.writeHead(status, { "www-authenticate": challenge(kind, extra) }).end();
  const value = request.headers.authorization?.split(" ")[1];
  if (!value) {
    const open = kind === "meta" || (kind === "open" && call?.method !== "tools/call");
    return open ? serveMcp(request, response, call) : refuse(401, 'scope="notes:use"');
  }
  const token =
    (await provider.AccessToken.find(value)) ?? (await provider.ClientCredentials.find(value));
  if (!token || token.aud !== `${origin}/${kind}/mcp`) return refuse(401, 'error="invalid_token"');
  if (kind === "dpop") {
    const { jkt, nonce } = readProof(request, value);
    if (!jkt || jkt !== token.jkt) return refuse(401, 'error="invalid_dpop_proof"');
    if (nonce !== NONCE) {
      response.setHeader("dpop-nonce", NONCE);
      return refuse(401, 'error="use_dpop_nonce"');
    }
  }
  const user = "accountId" in token ? token.accountId : (subjects.get(value) ?? String(token.clientId));
  const caller = { user, scopes: [...token.scopes] };
  const needed = call?.params?.name === "delete_note" ? "notes:delete" : "notes:use";
  if (!caller.scopes.includes(needed)) return refuse(403, `error="insufficient_scope", scope="${needed}"`);
  const auth = { token: value, clientId: String(token.clientId), scopes: caller.scopes, extra: { caller } };
  return serveMcp(Object.assign(request, { auth }), response, call);
}

resourceServer.on("request", async (request, response) => {
  const [, first, second, third] = (request.url ?? "").split("/");
  const send = (body: unknown) =>
    response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(body ?? null));
  if (first === "control") {
    send(await controls[second]((await json(request)) as Record<string, string>));
  } else if (second === "oauth-protected-resource" && third) {
    send({
      resource: `${origin}/${third}/mcp`,
      authorization_servers: [issuer],
      scopes_supported: ["notes:use"],
      dpop_bound_access_tokens_required: third === "dpop",
    });
  } else if (second === "mcp") {
    await guard(first, request, response);
  } else {
    response.writeHead(404).end();
  }
});

const privateKey = appKey.privateKey.export({ format: "pem", type: "pkcs1" });
console.log(JSON.stringify({ origin, issuer, privateKey }));
// The test holds the other end, so this ends with it.
process.stdin.resume().on("end", () => process.exit());
