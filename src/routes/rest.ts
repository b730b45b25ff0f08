import { Hono } from "hono";
import { identifyBearer } from "../core/access/jobs.ts";
import { Failure, invalidField } from "../core/model/failure.ts";
import type { Operation } from "../core/operation/operation.ts";
import { answer } from "../core/operation/operation.ts";
import { workspaceOf } from "../core/platform/workspace.ts";
import type { JsonObject } from "../core/proof/json.ts";
import { isObject } from "../core/proof/json.ts";
import { CATALOGUE } from "../core/service/catalogue.ts";
import { readJson } from "./body.ts";
import { type AppContext, type AppEnv, addressedOrigin, callerOf } from "./context.ts";
import { requireBearer } from "./guards.ts";

/** Merges path, query, header and body. A field may stand in several, if they agree. */
async function gatherInput(c: AppContext, { rest, input }: Operation): Promise<JsonObject> {
  const body = rest.method === "GET" ? {} : ((await readJson(c, rest.bodyBytes)) ?? {});
  if (!isObject(body)) throw invalidField("", "The body must be a JSON object");
  const fields = new Map(Object.entries(body));
  const add = (name: string, value: string): void => {
    if ((fields.get(name) ?? value) !== value) throw invalidField(name, "is given twice, with different values");
    fields.set(name, value);
  };
  for (const [name, value] of Object.entries(c.req.param() as Record<string, string>)) add(name, value);
  if (c.req.url.includes("?"))
    for (const [name, value] of new URL(c.req.url).searchParams) if (name !== "view") add(name, value);
  // The header's draft standard puts its value in quotes. Most clients don't.
  const key = c.req.header("Idempotency-Key")?.replace(/^"(.*)"$/, "$1");
  if (key !== undefined && rest.method !== "GET") add("idempotency_key", key);

  const { flatten } = rest;
  if (flatten === undefined) return Object.fromEntries(fields);
  const { outer = [], inner = [] } = Object.groupBy(fields, ([name]) =>
    name !== flatten && Object.hasOwn(input.shape, name) ? "outer" : "inner",
  );
  return { ...Object.fromEntries(outer), [flatten]: Object.fromEntries(inner) };
}

function routePattern({ rest }: Operation): string {
  return rest.path.replace(/\{(\w+)\}/g, ":$1");
}

export const rest = new Hono<AppEnv>().use(
  requireBearer(
    (c, token) => identifyBearer(workspaceOf(c.env), token, addressedOrigin(c)),
    () => 'realm="cairn"',
  ),
);

for (const operation of CATALOGUE) {
  const { method, status = 200, mediaType } = operation.rest;
  rest.on(method, routePattern(operation), async (c) => {
    c.set("operation", operation.name);
    const result = await answer(operation, callerOf(c), await gatherInput(c, operation));
    if (mediaType === undefined) return c.json(result as object, status);
    return c.body(result as string | ReadableStream, status, { "Content-Type": `${mediaType}; charset=utf-8` });
  });
}

for (const [pattern, operations] of Map.groupBy(CATALOGUE, routePattern)) {
  const methods = operations.map((operation) => operation.rest.method).join(", ");
  rest.all(pattern, (c) => {
    c.header("Allow", methods);
    throw new Failure("INVALID_PARAMS", `This route takes ${methods}, not ${c.req.method}.`, {}, 405);
  });
}
