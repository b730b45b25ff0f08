// A Cloudflare account on loopback: the part of the API that a deploy calls. Miniflare holds its databases, and runs what is uploaded.
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join, resolve } from "node:path";
import { buffer } from "node:stream/consumers";
import { Hono } from "hono";
import { onTestFinished } from "vitest";
import { loadMiniflare } from "../../src/cli/server/runtime.ts";
import { newFolder, run } from "./node.ts";

export const API_TOKEN = "dummy-cloudflare-token";

const SQL_WORKER = `export default {
  async fetch(request, env) {
    const { id, sql } = await request.json();
    return env[id].batch([env[id].prepare(sql)]).then(Response.json, (error) => new Response(error.message, { status: 400 }));
  },
};`;

const ok = (result) => Response.json({ success: true, errors: [], messages: [], result });
export const refuse = (code, message, status = 400) =>
  Response.json({ success: false, errors: [{ code, message }], messages: [], result: null }, { status });

async function listen(answer) {
  const server = createServer(async (incoming, outgoing) => {
    const { method, headers, url } = incoming;
    const body = method === "GET" ? undefined : await buffer(incoming);
    const response = await answer(new Request(`http://${headers.host}${url}`, { method, headers, body }));
    outgoing.writeHead(response.status, { "Content-Type": response.headers.get("Content-Type") ?? "text/plain" });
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

/** As at Cloudflare, an upload drops each binding and setting that it does not name, inherit or keep. */
async function readUpload(request, previous = []) {
  const form = await request.formData();
  const { bindings, keep_bindings = [], migrations, main_module, ...rest } = JSON.parse(form.get("metadata"));
  const named = bindings.map((one) => (one.type === "inherit" ? previous.find(({ name }) => name === one.name) : one));
  const kept = previous.filter(
    ({ type, name }) => keep_bindings.includes(type) && !named.some((one) => one.name === name),
  );
  return { code: await form.get(main_module).text(), migrations, settings: { ...rest, bindings: [...named, ...kept] } };
}

function api(state, query) {
  const page = (c, items) =>
    ok(items.slice((c.req.query("page") - 1) * c.req.query("per_page")).slice(0, c.req.query("per_page")));
  const create = (list, key, id) => async (c) => {
    const made = { ...(await c.req.json()), ...(id && { [id]: randomUUID() }) };
    if (state[list].some((each) => each[key] === made[key])) return refuse(7502, "That name exists");
    state[list].push(made);
    return ok(made);
  };
  const ofWorker = (answer) => async (c) => {
    const worker = state.workers[c.req.param("name")];
    return worker ? ok(await answer(worker, c.req)) : refuse(10007, "This Worker does not exist", 404);
  };
  const hidden = ({ text, ...binding }) => (binding.type === "secret_text" ? binding : { ...binding, text });
  const script = "/workers/scripts/:name";
  return new Hono()
    .basePath("/accounts/team")
    .get("/d1/database", (c) => page(c, state.databases))
    .post("/d1/database", create("databases", "name", "uuid"))
    .post("/d1/database/:id/query", async (c) =>
      query(c.req.param("id"), (await c.req.json()).sql).then(ok, (error) => refuse(7500, error.message)),
    )
    .get("/storage/kv/namespaces", (c) => page(c, state.namespaces))
    .post("/storage/kv/namespaces", create("namespaces", "title", "id"))
    .use("/r2/*", (_c, next) =>
      state.hasR2 ? next() : refuse(10042, "Please enable R2 through the Cloudflare Dashboard.", 403),
    )
    .get("/r2/buckets/:name", (c) =>
      state.buckets.some(({ name }) => name === c.req.param("name"))
        ? ok({})
        : refuse(10006, "The specified bucket does not exist.", 404),
    )
    .post("/r2/buckets", create("buckets", "name"))
    .get("/workers/subdomain", () => ok({ subdomain: "example" }))
    .get("/workers/domains", (c) => ok(state.workers[c.req.query("service")].domains))
    .get("/workers/scripts", () =>
      ok(Object.entries(state.workers).map(([id, { tag }]) => ({ id, migration_tag: tag }))),
    )
    .get(
      "/workers/services/:name",
      ofWorker(() => ({ default_environment: { script: { tag: "tag", last_deployed_from: "wrangler" } } })),
    )
    .get(
      "/workers/services/:name/environments/production/routes",
      ofWorker(({ routes }) => routes),
    )
    .get(
      `${script}/settings`,
      ofWorker(({ settings }) => ({ ...settings, bindings: settings.bindings.map(hidden) })),
    )
    .get(
      `${script}/deployments`,
      ofWorker(() => ({ deployments: [] })),
    )
    .get(
      `${script}/subdomain`,
      ofWorker(({ subdomain }) => subdomain),
    )
    .post(
      `${script}/subdomain`,
      ofWorker(async (worker, request) => Object.assign(worker.subdomain, await request.json())),
    )
    .get(
      `${script}/schedules`,
      ofWorker(({ schedules }) => ({ schedules })),
    )
    .put(
      `${script}/schedules`,
      ofWorker(async (worker, request) => Object.assign(worker, { schedules: await request.json() }).schedules),
    )
    .patch(
      `${script}/script-settings`,
      ofWorker(async ({ settings }, request) => Object.assign(settings, await request.json()) && {}),
    )
    .post(
      `${script}/versions`,
      ofWorker(async (worker, request) => {
        state.version = await readUpload(request, worker.settings.bindings);
        return { id: randomUUID(), resources: { script: { etag: "etag" } } };
      }),
    )
    .post(
      `${script}/deployments`,
      ofWorker((worker) => Object.assign(worker, { code: state.version.code, settings: state.version.settings }) && {}),
    )
    .put(script, async (c) => {
      const worker = state.workers[c.req.param("name")] ?? newWorker();
      const { migrations, ...upload } = await readUpload(c.req, worker.settings.bindings);
      if (migrations && migrations.old_tag !== worker.tag)
        return refuse(10079, "The migration tag is not the Worker's");
      state.workers[c.req.param("name")] = { ...worker, ...upload, tag: migrations?.new_tag ?? worker.tag };
      return ok({ deployment_id: randomUUID() });
    })
    .notFound((c) => refuse(7003, `No route for ${c.req.path}`, 404));
}

export function newWorker(bindings = [], rest = {}) {
  const subdomain = { enabled: false, previews_enabled: false };
  return { settings: { bindings }, subdomain, schedules: [], routes: [], domains: [], ...rest };
}

export async function startAccount({ data = newFolder(), command = [process.execPath, resolve("dist/cli.js")] } = {}) {
  const state = { databases: [], namespaces: [], buckets: [], workers: {}, hasR2: true };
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
    if (request.headers.get("Authorization") !== `Bearer ${API_TOKEN}`)
      return refuse(10000, "Authentication error", 403);
    return request.url.endsWith("/accounts") ? ok([{ id: "team", name: "Team" }]) : app.fetch(request);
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
    temporary: env.TMPDIR,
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
