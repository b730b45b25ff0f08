// Stateless Streamable HTTP. Revision 2026-07-28 and the ones before it need different SDKs, and share this URL.

import { Server as LegacyServer } from "@modelcontextprotocol/sdk/server/index.js";
import { WebStandardStreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/webStandardStreamableHttp.js";
import {
  CallToolRequestSchema,
  ErrorCode,
  InitializeRequestSchema,
  isJSONRPCRequest,
  ListToolsRequestSchema,
} from "@modelcontextprotocol/sdk/types.js";
import { CfWorkerJsonSchemaValidator } from "@modelcontextprotocol/sdk/validation/cfworker";
import { createMcpHandler, isLegacyRequest, Server } from "@modelcontextprotocol/server";
import { Hono } from "hono";
import * as z from "zod";
import { Failure, invalidField } from "../core/model/failure.ts";
import { describeError } from "../core/platform/faults.ts";
import { logEvent } from "../core/platform/logging.ts";
import { isObject, type JsonObject } from "../core/proof/json.ts";
import { VERSION } from "../core/service/version.ts";
import { readJson } from "./body.ts";
import { type AppContext, type AppEnv, originOf } from "./context.ts";
import { admit, requireBearer } from "./guards.ts";
import { callTool, offerFor } from "./mcp-tools.ts";
import { identifyMcpToken } from "./oauth-server.ts";
import { noteFailure } from "./problem.ts";
import { streamIfWaiting } from "./streamed-reply.ts";

const SERVER_INFO = { name: "cairn", title: "Cairn", version: VERSION };
const capabilities = { tools: {} };
const jsonSchemaValidator = new CfWorkerJsonSchemaValidator();
const MAX_BATCH_MESSAGES = 100;
const LEGACY_REQUESTS = new Map<string, z.ZodType>([
  ["initialize", InitializeRequestSchema],
  ["tools/list", ListToolsRequestSchema],
  ["tools/call", CallToolRequestSchema],
]);

/** The SDKs answer these themselves. Their messages can quote the request, so only the type is logged. */
function logProtocolError(c: AppContext): (error: Error) => void {
  return (error) => logEvent("error", "mcp_error", { request_id: c.get("requestId"), ...describeError(error) });
}

/** The older SDK would call them an internal error. */
function refuseBadParams(transport: WebStandardStreamableHTTPServerTransport): void {
  const deliver = transport.onmessage;
  transport.onmessage = (message, extra) => {
    const error = "method" in message && LEGACY_REQUESTS.get(message.method)?.safeParse(message).error;
    if (!error || !isJSONRPCRequest(message)) return deliver?.(message, extra);
    const refusal = {
      code: ErrorCode.InvalidParams,
      message: `Invalid ${message.method} request: ${z.prettifyError(error)}`,
    };
    transport.send({ jsonrpc: "2.0", id: message.id, error: refusal }).catch(transport.onerror);
  };
}

async function serveLegacy(c: AppContext, request: Request, parsedBody: unknown, tool: ToolCaller): Promise<Response> {
  const { instructions, tools } = offerFor(c);
  const server = new LegacyServer(SERVER_INFO, { capabilities, instructions, jsonSchemaValidator });
  server.onerror = logProtocolError(c);
  server.setRequestHandler(ListToolsRequestSchema, tools);
  server.setRequestHandler(CallToolRequestSchema, ({ params }, { requestId }) => tool(requestId, params));
  // Only a batch can bring a cancellation to this server. The call runs regardless, so its answer must not be withheld.
  server.removeNotificationHandler("notifications/cancelled");
  const transport = new WebStandardStreamableHTTPServerTransport({ enableJsonResponse: true });
  await server.connect(transport);
  refuseBadParams(transport);
  // Revision 2025-03-26 allows batches, which must not get round the rate limit.
  const extraCalls = Array.isArray(parsedBody) ? parsedBody.slice(1, MAX_BATCH_MESSAGES) : [];
  for (const _call of extraCalls) await admit(c, c.get("principal"));
  return transport.handleRequest(request, { parsedBody });
}

function serveModern(c: AppContext, request: Request, parsedBody: unknown, tool: ToolCaller): Promise<Response> {
  const { instructions, tools } = offerFor(c);
  const build = (): Server => {
    const server = new Server(SERVER_INFO, { capabilities, instructions });
    server.onerror = logProtocolError(c);
    server.setRequestHandler("tools/list", tools);
    server.setRequestHandler("tools/call", ({ params }, { mcpReq }) => tool(mcpReq.id, params));
    return server;
  };
  return createMcpHandler(build, { legacy: "reject", onerror: logProtocolError(c) }).fetch(request, { parsedBody });
}

type ToolCaller = (id: unknown, params: { name: string; arguments?: unknown }) => ReturnType<typeof callTool>;

/** The SDKs would reject arguments that are null or a string. They are set aside, and read like any other input. */
function toolCaller(c: AppContext, requests: JsonObject[]): ToolCaller {
  const unusual = new Map<unknown, unknown>();
  for (const { id, method, params } of requests) {
    if (method !== "tools/call" || !isObject(params) || isObject(params.arguments)) continue;
    unusual.set(id, params.arguments);
    params.arguments = {};
  }
  return (id, params) => callTool(c, params.name, unusual.get(id) ?? params.arguments);
}

function refuse(c: AppContext, code: ErrorCode, failure: Failure): Response {
  const { message, body, status } = noteFailure(failure, c);
  if (body.retry_after !== undefined) c.header("Retry-After", String(body.retry_after));
  return c.json({ jsonrpc: "2.0", id: null, error: { code, message, data: body } }, status as 400);
}

export const mcp = new Hono<AppEnv>()
  .use(
    requireBearer(
      identifyMcpToken,
      (c) => `resource_metadata="${originOf(c)}/.well-known/oauth-protected-resource/mcp"`,
    ),
  )
  .post("/", async (c) => {
    let body: unknown;
    try {
      body = await readJson(c);
      if (body === undefined) throw invalidField("", "The body is empty, and must be a JSON-RPC message");
    } catch (error) {
      const failure = noteFailure(error, c);
      return refuse(c, failure.code === "INVALID_PARAMS" ? ErrorCode.ParseError : ErrorCode.InvalidRequest, failure);
    }
    const requests = [body]
      .flat()
      .filter(isObject)
      .filter((message) => "id" in message && "method" in message);
    // The SDK would answer as soon as the first of the two had ended, and say nothing of the other.
    if (new Set(requests.map(({ id }) => id)).size < requests.length)
      return refuse(c, ErrorCode.InvalidRequest, invalidField("id", "must differ for each request of a batch"));
    // Replies are always plain JSON, so the SDKs' demands on these two headers would only turn clients away.
    const headers = new Headers(c.req.raw.headers);
    headers.set("Accept", "application/json, text/event-stream");
    headers.set("Content-Type", "application/json");
    const request = new Request(c.req.url, { method: "POST", headers });
    const tool = toolCaller(c, requests);
    const serve = (await isLegacyRequest(request, body)) ? serveLegacy : serveModern;
    return streamIfWaiting(c, () => serve(c, request, body, tool));
  })
  .all("/", (c) => {
    c.header("Allow", "POST");
    throw new Failure(
      "INVALID_PARAMS",
      "This server is stateless and opens no stream. POST each MCP message.",
      {},
      405,
    );
  });
