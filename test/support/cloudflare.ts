// A Cloudflare account on loopback. Miniflare holds its databases, and runs what is uploaded.
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join, resolve } from "node:path";
import { buffer } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { loadMiniflare } from "../../src/cli/server/runtime.ts";
import { api, refuse } from "./cloudflare-api.ts";
import { newFolder, run } from "./node.ts";

export const API_TOKEN = "dummy-cloudflare-token";

const SQL_WORKER = `export default {
  async fetch(request, env) {
    const { id, sql } = await request.json();
    return env[id].batch([env[id].prepare(sql)]).then(Response.json, (error) => new Response(error.message, { status: 400 }));
  },
};`;

async function listen(answer) {
  const server = createServer(async (incoming, outgoing) => {
    const { method, headers, url } = incoming;
    const body = method === "GET" ? undefined : await buffer(incoming);
    const response = await answer(new Request(`http://${headers.host}${url}`, { method, headers, body }));
    const passedOn = [...response.headers].filter(([name]) => name === "content-type" || name === "etag");
    outgoing.writeHead(response.status, Object.fromEntries(passedOn));
    outgoing.end(Buffer.from(await response.arrayBuffer()));
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

function miniflareWorker([name, { code, settings }]) {
  const each = (type, value) =>
    Object.fromEntries(settings.bindings.filter((one) => type.test(one.type)).map((one) => [one.name, value(one)]));
  return {
    name,
    routes: [`${name}.test/*`],
    modules: [{ type: "ESModule", path: "worker.js", contents: code }],
    compatibilityDate: settings.compatibility_date,
    compatibilityFlags: settings.compatibility_flags,
    bindings: each(/_text$/, ({ text }) => text),
    d1Databases: each(/^d1$/, ({ id }) => id),
    kvNamespaces: each(/^kv/, ({ namespace_id }) => namespace_id),
    r2Buckets: each(/^r2/, ({ bucket_name }) => bucket_name),
    durableObjects: each(/^durable/, ({ class_name }) => ({ className: class_name, useSQLite: true })),
    ratelimits: each(/^ratelimit$/, ({ simple }) => ({ simple })),
  };
}

export async function startAccount({ data = newFolder(), command = [process.execPath, resolve("dist/cli.js")] } = {}) {
  const state = {
    accounts: [{ id: "team", name: "Team" }],
    subdomain: "example",
    hasR2: true,
    databases: [],
    namespaces: [],
    buckets: [],
    workers: {},
  };
  let [runtime, running] = [];
  onTestFinished(() => runtime?.dispose());
  async function dispatch(url, init) {
    const d1Databases = state.databases.map(({ uuid }) => uuid);
    const uploaded = Object.entries(state.workers).filter(([, { code }]) => code);
    const workers = [{ name: "sql", modules: true, script: SQL_WORKER, d1Databases }, ...uploaded.map(miniflareWorker)];
    if (JSON.stringify(workers) !== running) {
      running = JSON.stringify(workers);
      await runtime?.dispose();
      const handleRuntimeStdio = (...streams) => streams.map((stream) => stream.resume());
      runtime = new (loadMiniflare().Miniflare)({ workers, cf: false, defaultPersistRoot: data, handleRuntimeStdio });
    }
    return runtime.dispatchFetch(url, init);
  }
  async function query(id, sql) {
    const response = await dispatch("http://sql.test", { method: "POST", body: JSON.stringify({ id, sql }) });
    if (!response.ok) throw new Error(await response.text());
    return response.json();
  }

  const app = api(state, query);
  const home = newFolder();
  /** `intercept(call, answer)` may answer a call in the account's place. A call is its method, path and body. */
  const account = { state, home, query, calls: [], intercept: undefined };
  const serve = (answer) =>
    listen(async (request) => {
      const path = new URL(request.url).pathname.replace("/accounts/team", "");
      const call = `${request.method} ${path} ${await request.clone().text()}`;
      account.calls.push(call);
      return (await account.intercept?.(call, () => answer(request))) ?? answer(request);
    });
  const url = await serve((request) => {
    const isAllowed = request.headers.get("Authorization") === `Bearer ${API_TOKEN}` || request.url.endsWith("/upload");
    return isAllowed ? app.fetch(request) : refuse(10000, "Authentication error", 403);
  });
  // Wrangler asks the registry for a newer version of itself when it meets a field that it does not know.
  writeFileSync(
    join(home, ".npmrc"),
    `registry=${await listen(() => Response.json({ "dist-tags": { latest: "0.0.0" } }))}/\n`,
  );
  const env = {
    ...Object.fromEntries(Object.keys(process.env).map((name) => [name, undefined])),
    HOME: home,
    XDG_CONFIG_HOME: join(home, ".config"),
    TMPDIR: newFolder(),
    CLOUDFLARE_API_BASE_URL: url,
    CLOUDFLARE_API_TOKEN: API_TOKEN,
    CLOUDFLARE_CF_FETCH_ENABLED: "false",
    WRANGLER_SEND_METRICS: "false",
    WRANGLER_SEND_ERROR_REPORTS: "false",
    WRANGLER_HIDE_BANNER: "true",
  };
  return Object.assign(account, {
    env,
    wrangler: (args, cwd) => run([process.execPath, resolve("node_modules/.bin/wrangler"), ...args], { env, cwd }),
    deploy: (...args) => run([...command, "deploy", ...args], { env, cwd: home }),
    /** A loopback address that leads to the Worker of this name, as a domain would. */
    address: (name) =>
      serve(async (request) => {
        const { method, headers } = request;
        const body = method === "GET" ? undefined : await request.text();
        return dispatch(`http://${name}.test${new URL(request.url).pathname}`, { method, headers: [...headers], body });
      }),
    bindings: (name) => Object.fromEntries(state.workers[name].settings.bindings.map((one) => [one.name, one])),
    /** The calls that can have changed something. */
    writes: () => account.calls.filter((call) => !/^GET |^POST \S+\/query \{"sql":"SELECT/.test(call)),
  });
}
