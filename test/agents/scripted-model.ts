// A model on loopback that follows a script, so that real agent programs run with no account and no network.
// A step is {sh}, {mcp, args}, {subagent} or {text}, or a function from the conversation so far to one of those.
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

/** What each answer reports, as Cairn counts it. */
export const TOKENS = { input_tokens: 1000, cached_tokens: 200, output_tokens: 50 };
const { input_tokens, cached_tokens, output_tokens } = TOKENS;

function anthropicCall({ sh, mcp, args, subagent }) {
  if (sh) return ["Bash", { command: sh }];
  if (mcp) return [`mcp__cairn__${mcp}`, args];
  return ["Agent", { description: "Help", prompt: subagent, run_in_background: false }];
}

function anthropic(step, { model, stream }) {
  const usage = { input_tokens, cache_read_input_tokens: cached_tokens, output_tokens };
  const message = { id: `msg_${randomUUID()}`, type: "message", role: "assistant", model, content: [], usage };
  if (!stream) return { ...message, content: [{ type: "text", text: "ok" }], stop_reason: "end_turn" };
  const [name, input] = anthropicCall(step);
  const [content_block, delta] = step.text
    ? [
        { type: "text", text: "" },
        { type: "text_delta", text: step.text },
      ]
    : [
        { type: "tool_use", id: `toolu_${randomUUID()}`, name, input: {} },
        { type: "input_json_delta", partial_json: JSON.stringify(input) },
      ];
  return [
    { type: "message_start", message },
    { type: "content_block_start", index: 0, content_block },
    { type: "content_block_delta", index: 0, delta },
    { type: "content_block_stop", index: 0 },
    { type: "message_delta", delta: { stop_reason: step.text ? "end_turn" : "tool_use" }, usage },
    { type: "message_stop" },
  ];
}

function openaiCall({ sh, mcp, args, subagent, awaited }) {
  if (sh) return [undefined, "exec_command", { cmd: sh, login: false }];
  if (mcp) return ["mcp__cairn", mcp, args];
  if (awaited) return ["multi_agent_v1", "wait_agent", { targets: [awaited] }];
  return ["multi_agent_v1", "spawn_agent", { message: subagent }];
}

function openai(step) {
  const id = randomUUID();
  const [namespace, name, args] = openaiCall(step);
  const item = step.text
    ? { type: "message", role: "assistant", id, content: [{ type: "output_text", text: step.text }] }
    : { type: "function_call", call_id: id, namespace, name, arguments: JSON.stringify(args) };
  const usage = {
    ...{ input_tokens: input_tokens + cached_tokens, input_tokens_details: { cached_tokens } },
    ...{ output_tokens, output_tokens_details: { reasoning_tokens: 0 } },
    total_tokens: input_tokens + cached_tokens + output_tokens,
  };
  return [
    { type: "response.created", response: { id } },
    { type: "response.output_item.done", item },
    { type: "response.completed", response: { id, usage } },
  ];
}

function googleCall({ sh, mcp, args, subagent }) {
  if (sh) return { name: "run_shell_command", args: { command: sh } };
  if (mcp) return { name: `mcp_cairn_${mcp}`, args };
  if (subagent) return { name: "invoke_agent", args: { agent_name: "generalist", prompt: subagent } };
  return { name: "complete_task", args: { result: { response: "Helped." } } };
}

function google(step, _body, path) {
  const part = step.text ? { text: step.text } : { functionCall: googleCall(step) };
  const usageMetadata = {
    promptTokenCount: input_tokens + cached_tokens,
    cachedContentTokenCount: cached_tokens,
    candidatesTokenCount: output_tokens,
    totalTokenCount: input_tokens + cached_tokens + output_tokens,
  };
  const reply = { candidates: [{ content: { role: "model", parts: [part] }, finishReason: "STOP" }], usageMetadata };
  return path.includes("stream") ? [reply] : reply;
}

const APIS = [
  [/count_?tokens/i, () => ({ input_tokens: 100, totalTokens: 100 })],
  [/\/messages/, anthropic],
  [/\/responses$/, openai],
  [/generateContent/i, google],
];

const asEvent = (event) => `${event.type ? `event: ${event.type}\n` : ""}data: ${JSON.stringify(event)}\n\n`;

/** `seen` holds each conversation that was answered with a step. After the script the model says "Finished." */
export async function startModel(script) {
  const seen = [];
  function nextStep({ tools, messages, input, contents }) {
    if (!tools?.length) return { text: "{}" };
    const step = script[seen.length] ?? { text: "Finished." };
    seen.push(JSON.stringify(messages ?? input ?? contents).replace(/\\+"/g, '"'));
    return typeof step === "function" ? step(seen.at(-1)) : step;
  }
  const server = createServer(async (request, response) => {
    const api = APIS.find(([path]) => path.test(request.url));
    if (!api) return response.writeHead(404).end("{}");
    const body = await json(request);
    const reply = api[1](api === APIS[0] || (await nextStep(body)), body, request.url);
    response.setHeader("content-type", Array.isArray(reply) ? "text/event-stream" : "application/json");
    response.end(Array.isArray(reply) ? reply.map(asEvent).join("") : JSON.stringify(reply));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return { url: `http://127.0.0.1:${server.address().port}`, seen, close: () => server.close().closeAllConnections() };
}
