import type { MiddlewareHandler } from "hono";
import { Failure, invalidField } from "../core/model/failure.ts";
import { parseJson, shapeGuard } from "../core/operation/json-body.ts";
import { reserveMemory } from "../core/platform/memory.ts";
import { type Bytes, concat } from "../core/proof/hash.ts";
import { LIMITS } from "../schema/vocabulary.ts";
import type { AppContext, AppEnv } from "./context.ts";

/**
 * A body of up to this size is read whole. A larger one is streamed, and waits its turn for memory.
 * Nobody without a token can make Cairn hold one, and so hold up the line.
 */
export const ANONYMOUS_BYTES = 64 * 1024;

/** For a body that holds a share of memory. It is below the time that others wait for one. */
const STALL_MS = 10_000;
const DISCARD = { bytes: 64 * 1024 * 1024, silenceMs: 500, totalMs: 5000 };

/** NaN for a body that is sent in chunks. */
export function declaredLength(request: Request): number {
  return Number(request.headers.get("Content-Length") ?? Number.NaN);
}

/** Undefined if `work` takes longer than `ms`. */
function within<Result>(ms: number, work: Promise<Result>): Promise<Result | undefined> {
  const silence = Promise.withResolvers<undefined>();
  const timer = setTimeout(silence.resolve, ms);
  return Promise.race([work, silence.promise]).finally(() => clearTimeout(timer));
}

/** Reads to the end, unless the body is longer than `limit` or too slow. */
async function discard(body: ReadableStream<Uint8Array>, limit: number): Promise<void> {
  const reader = body.getReader();
  const deadline = Date.now() + DISCARD.totalMs;
  for (let size = 0; size < limit && Date.now() < deadline; ) {
    const read = await within(DISCARD.silenceMs, reader.read()).catch(() => undefined);
    if (!read || read.done) return;
    size += read.value.length;
  }
}

/**
 * Gives back the body's memory, and reads what is left of it. workerd drops a connection whose body was not read,
 * which fails the client's next request, or hides the answer from a client that is still sending.
 */
export const finishBody: MiddlewareHandler<AppEnv> = async (c, next) => {
  await next().finally(() => c.get("bodyMemory")?.release());
  const declared = declaredLength(c.req.raw);
  // A small body is read whole or not at all.
  if (declared <= ANONYMOUS_BYTES && c.req.raw.bodyUsed) return;
  const { body } = c.req.raw;
  if (!body || body.locked || declared > DISCARD.bytes) return;
  // A body that is too large already, and gives no length, may have no end.
  await discard(body, c.res.status === 413 && Number.isNaN(declared) ? ANONYMOUS_BYTES : DISCARD.bytes);
};

function brokeOff(): never {
  throw invalidField("", "The body broke off before its end");
}

function stalled(): Failure {
  const message = `No more of the body came for ${STALL_MS / 1000} seconds, so the request was not carried out. Send it again.`;
  return new Failure("ERR_UNAVAILABLE", message, { retryable: true, retry_after: 1 });
}

/** Hands a body to `take` as it comes, and stops at the first chunk that passes `limit` or that `take` throws on. */
export async function streamBody(c: AppContext, limit: number, take: (chunk: Bytes) => unknown): Promise<void> {
  const request = c.req.raw;
  const tooLarge = (): Failure =>
    new Failure("ERR_TOO_LARGE", `The body is over the limit of ${limit} bytes. Send less at a time.`);
  const declared = declaredLength(request);
  if (declared > limit) throw tooLarge();
  // Most bodies are small, and reading one whole costs a fraction of streaming it.
  if (declared <= ANONYMOUS_BYTES) {
    await take(new Uint8Array(await request.arrayBuffer().catch(brokeOff)));
    return;
  }
  const reader = request.body?.getReader();
  for (let size = 0; reader; ) {
    const reading = reader.read().catch(brokeOff);
    const read = await (c.get("bodyMemory") ? within(STALL_MS, reading) : reading);
    if (!read) throw stalled();
    if (read.done) break;
    try {
      size += read.value.length;
      if (size > limit) throw tooLarge();
      await take(read.value);
    } catch (error) {
      // An unlocked body is one that `finishBody` must read on.
      reader.releaseLock();
      throw error;
    }
  }
}

export async function readBody(c: AppContext, limit: number, inspect?: (chunk: Uint8Array) => void): Promise<Bytes> {
  const chunks: Bytes[] = [];
  let size = 0;
  await streamBody(c, limit, async (chunk) => {
    inspect?.(chunk);
    chunks.push(chunk);
    size += chunk.length;
    if (size > ANONYMOUS_BYTES && !c.get("bodyMemory"))
      c.set("bodyMemory", await reserveMemory(declaredLength(c.req.raw) || limit));
  });
  const share = c.get("bodyMemory");
  if (share) share.bytes = size;
  return chunks.length === 1 ? (chunks[0] as Bytes) : concat(chunks.splice(0));
}

/** Undefined for an empty body. Content-Type is not consulted: `curl -d` labels JSON as a form. */
export async function readJson(c: AppContext, limit: number = LIMITS.bodyBytes): Promise<unknown> {
  const bytes = await readBody(c, limit, shapeGuard());
  return bytes.length === 0 ? undefined : parseJson(bytes);
}

export async function readForm(c: AppContext, limit = ANONYMOUS_BYTES): Promise<URLSearchParams> {
  return new URLSearchParams(new TextDecoder().decode(await readBody(c, limit)));
}
