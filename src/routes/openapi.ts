import * as z from "zod";
import { ERROR_CODES } from "../core/model/failure.ts";
import type { Operation } from "../core/operation/operation.ts";
import { CATALOGUE } from "../core/service/catalogue.ts";
import { VERSION } from "../core/service/version.ts";

import { project } from "../schema/projects.ts";
import { comment, task, taskPage } from "../schema/tasks.ts";
import { record } from "../schema/trail.ts";

export type JsonSchema = z.core.JSONSchema.JSONSchema;

const problem = z.looseObject({
  type: z.string(),
  title: z.string(),
  status: z.int(),
  detail: z.string(),
  code: z.enum(Object.keys(ERROR_CODES)),
  message: z.string(),
  request_id: z.string(),
  unmet: z
    .array(z.object({ field: z.string(), cause: z.string(), remedy: z.string() }))
    .optional()
    .describe("What keeps a task from DONE"),
  missing_fields: z.array(z.string()).optional(),
  retryable: z.boolean().optional(),
});

/** Shapes that several operations share. A generated client gets one type for each. */
const NAMED = { Task: task, TaskPage: taskPage, Record: record, Comment: comment, Project: project, Problem: problem };

const VIEW = {
  name: "view",
  in: "query",
  description: "brief gives a shorter result, with fewer fields than its schema",
  schema: { enum: ["full", "brief"] },
};

const componentName = (name: string): string => `#/components/schemas/${name}`;

/** Every JSON result as a component. One that is not in NAMED is named after its operation. */
function resultSchemas(): { nameOf(output: z.ZodType): string | undefined; schemas: Record<string, JsonSchema> } {
  const names = new Map<z.ZodType, string>(Object.entries(NAMED).map(([name, schema]) => [schema, name]));
  for (const { name, output, rest } of CATALOGUE) {
    const pascalCase = name.replace(/(?:^|_)(.)/g, (_match, letter: string) => letter.toUpperCase());
    if (!rest.mediaType && !names.has(output)) names.set(output, `${pascalCase}Result`);
  }
  const registry = z.registry<{ id: string }>();
  for (const [schema, id] of names) registry.add(schema, { id });
  const { schemas } = z.toJSONSchema(registry, { io: "input", uri: componentName });
  const bare = Object.entries(schemas).map(([name, { $schema: _dialect, $id: _id, ...schema }]) => [name, schema]);
  return { nameOf: (output) => names.get(output), schemas: Object.fromEntries(bare) };
}

export function jsonSchema(schema: z.ZodType): JsonSchema {
  // As input, an object stays open to new fields unless it is strict. That is also right for results.
  const { $schema: _dialect, ...rest } = z.toJSONSchema(schema, { io: "input" });
  return rest;
}

function describeRequest({ input, rest, brief }: Operation): object {
  const { properties = {}, required = [] } = jsonSchema(input);
  const inPath = (name: string): boolean => rest.path.includes(`{${name}}`);
  const hasBody = rest.method !== "GET" && rest.method !== "DELETE";
  const { parameter = [], body = [] } = Object.groupBy(Object.entries(properties), ([name]) =>
    inPath(name) || !hasBody ? "parameter" : "body",
  );
  const parameters: object[] = parameter.map(([name, schema]) => ({
    name,
    in: inPath(name) ? "path" : "query",
    required: required.includes(name),
    schema,
  }));
  if ("idempotency_key" in properties)
    parameters.push({ name: "Idempotency-Key", in: "header", schema: { type: "string" } });
  if (brief) parameters.push(VIEW);
  if (!hasBody) return { parameters };

  const fields = body.flatMap(([name, schema]) =>
    name === rest.flatten ? Object.entries((schema as JsonSchema).properties ?? {}) : [[name, schema]],
  );
  const needed = required.filter((name) => !inPath(name) && name !== rest.flatten);
  const schema = {
    type: "object",
    properties: Object.fromEntries(fields),
    required: needed,
    additionalProperties: false,
  };
  return { parameters, requestBody: { required: needed.length > 0, content: { "application/json": { schema } } } };
}

function describeOperation(operation: Operation, resultName = ""): object {
  const { name, title, description, role, rest } = operation;
  const content = rest.mediaType
    ? { [rest.mediaType]: { schema: { type: "string" } } }
    : { "application/json": { schema: { $ref: componentName(resultName) } } };
  return {
    operationId: name,
    summary: title,
    description: `${description} Least role: ${role}.`,
    ...describeRequest(operation),
    responses: {
      [rest.status ?? 200]: { description: title, content },
      default: { $ref: "#/components/responses/Problem" },
    },
  };
}

function buildDocument(): object {
  const { nameOf, schemas } = resultSchemas();
  const paths: Record<string, object> = {};
  for (const operation of CATALOGUE) {
    const path = `/v1${operation.rest.path}`;
    paths[path] = {
      ...paths[path],
      [operation.rest.method.toLowerCase()]: describeOperation(operation, nameOf(operation.output)),
    };
  }
  return {
    openapi: "3.1.0",
    info: { title: "Cairn", version: VERSION, license: { name: "Apache-2.0", identifier: "Apache-2.0" } },
    security: [{ token: [] }],
    paths,
    components: {
      schemas,
      securitySchemes: { token: { type: "http", scheme: "bearer" } },
      responses: {
        Problem: {
          description: "A refusal or fault",
          content: { "application/problem+json": { schema: { $ref: componentName("Problem") } } },
        },
      },
    },
  };
}

let document: object | undefined;

export function openApiDocument(): object {
  document ??= buildDocument();
  return document;
}
