// The part of Cloudflare's API that a deploy calls, for the account "team".
import { createHash, randomUUID } from "node:crypto";
import { Hono } from "hono";

const LOCATIONS = [undefined, "wnam", "enam", "weur", "eeur", "apac", "oc"];

const ok = (result) => Response.json({ success: true, errors: [], messages: [], result });
export const refuse = (code, message, status = 400) =>
  Response.json({ success: false, errors: [{ code, message }], messages: [], result: null }, { status });

export function newWorker(rest = {}) {
  const subdomain = { enabled: false, previews_enabled: false };
  return { settings: {}, subdomain, schedules: [], routes: [], domains: [], editedIn: "wrangler", ...rest };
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

/** A secret's value is never read back, and a placement's target is only a number. */
function shownSettings({ settings: { bindings, placement = {}, ...rest } }) {
  return {
    ...rest,
    bindings: bindings?.map(({ text, ...binding }) =>
      binding.type === "secret_text" ? binding : { ...binding, text },
    ),
    placement: placement.mode === "targeted" ? { mode: "targeted", target: [39] } : placement,
  };
}

function listed([id, { tag, settings }]) {
  const { mode, ...target } = settings.placement ?? {};
  return {
    id,
    migration_tag: tag,
    placement: mode === "targeted" ? { mode, target: [{ id: 39, ...target }] } : { mode },
  };
}

function storageApi(state, query) {
  const page = (c, items) =>
    ok(items.slice((c.req.query("page") - 1) * c.req.query("per_page")).slice(0, c.req.query("per_page")));
  const create = (list, key, id) => async (c) => {
    const made = { ...(await c.req.json()), ...(id && { [id]: randomUUID() }) };
    if (!LOCATIONS.includes(made.primary_location_hint ?? made.locationHint)) return refuse(7400, "No such location");
    if (state[list].some((each) => each[key] === made[key])) return refuse(7502, "That name exists");
    state[list].push(made);
    return ok(made);
  };
  return new Hono()
    .get("/d1/database", (c) => page(c, state.databases))
    .post("/d1/database", create("databases", "name", "uuid"))
    .use("/d1/database/:id/*", (c, next) =>
      state.databases.some(({ uuid }) => uuid === c.req.param("id"))
        ? next()
        : refuse(7404, "The database could not be found", 404),
    )
    .post("/d1/database/:id/query", async (c) =>
      query(c.req.param("id"), (await c.req.json()).sql).then(ok, (error) => refuse(7500, error.message)),
    )
    .post("/d1/database/:id/import", async (c) => {
      if ((await c.req.json()).action === "init")
        return ok({ upload_url: new URL("/upload", c.req.url), filename: "f" });
      const [{ meta }] = await query(c.req.param("id"), state.uploadedFile);
      return ok({ success: true, status: "complete", messages: [], result: { meta } });
    })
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
    .post("/r2/buckets", create("buckets", "name"));
}

const SCRIPT = "/scripts/:name";
const SERVICE = "/services/:name/environments/production";

/** The calls about a Worker that exists. Wrangler makes those to SERVICE after an edit in the dashboard. */
const WORKER_CALLS = {
  "GET /services/:name": ({ editedIn }) => ({
    default_environment: { environment: "production", script: { tag: "tag", last_deployed_from: editedIn } },
  }),
  [`GET ${SERVICE}`]: (worker) => ({ script: { ...shownSettings(worker), migration_tag: worker.tag } }),
  [`GET ${SERVICE}/bindings`]: (worker) => shownSettings(worker).bindings,
  [`GET ${SERVICE}/routes`]: ({ routes }) => routes,
  [`GET ${SERVICE}/subdomain`]: ({ subdomain }) => subdomain,
  [`GET ${SCRIPT}/settings`]: shownSettings,
  [`GET ${SCRIPT}/deployments`]: () => ({ deployments: [] }),
  [`GET ${SCRIPT}/subdomain`]: ({ subdomain }) => subdomain,
  [`GET ${SCRIPT}/schedules`]: ({ schedules }) => ({ schedules }),
  [`POST ${SCRIPT}/subdomain`]: async ({ subdomain }, request) => Object.assign(subdomain, await request.json()),
  [`PATCH ${SCRIPT}/script-settings`]: async ({ settings }, request) => {
    Object.assign(settings, await request.json());
    return {};
  },
  [`PUT ${SCRIPT}/schedules`]: async (worker, request) => {
    worker.schedules = await request.json();
    return { schedules: worker.schedules };
  },
  [`POST ${SCRIPT}/versions`]: async (worker, request) => {
    worker.version = await readUpload(request, worker.settings.bindings);
    return { id: randomUUID(), resources: { script: { etag: "etag" } } };
  },
  [`POST ${SCRIPT}/deployments`]: (worker) => {
    Object.assign(worker, { code: worker.version.code, settings: worker.version.settings, editedIn: "wrangler" });
    return {};
  },
};

function workersApi(state) {
  const app = new Hono();
  for (const [call, answer] of Object.entries(WORKER_CALLS))
    app.on(...call.split(" "), async (c) => {
      const worker = state.workers[c.req.param("name")];
      return worker ? ok(await answer(worker, c.req)) : refuse(10007, "This Worker does not exist", 404);
    });
  return app
    .get("/subdomain", () =>
      state.subdomain ? ok({ subdomain: state.subdomain }) : refuse(10007, "No subdomain", 404),
    )
    .on("GET", ["/domains", "/domains/records"], (c) => ok(state.workers[c.req.query("service")].domains))
    .get("/scripts", () => ok(Object.entries(state.workers).map(listed)))
    .put(SCRIPT, async (c) => {
      const worker = state.workers[c.req.param("name")] ?? newWorker();
      const { migrations, ...upload } = await readUpload(c.req, worker.settings.bindings);
      if (migrations && migrations.old_tag !== worker.tag)
        return refuse(10079, "The migration tag is not the Worker's");
      state.workers[c.req.param("name")] = { ...worker, ...upload, tag: migrations?.new_tag ?? worker.tag };
      return ok({ deployment_id: randomUUID() });
    });
}

export function api(state, query) {
  return new Hono()
    .get("/accounts", () => ok(state.accounts))
    .get("/memberships", () => ok(state.accounts.map((account) => ({ account }))))
    .put("/upload", async (c) => {
      state.uploadedFile = await c.req.text();
      return c.body(null, 200, { ETag: createHash("md5").update(state.uploadedFile).digest("hex") });
    })
    .route("/accounts/team", storageApi(state, query))
    .route("/accounts/team/workers", workersApi(state))
    .notFound((c) => refuse(7003, `No route for ${c.req.path}`, 404));
}
