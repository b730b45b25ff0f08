// The least that a Worker can do, with no auth, validation, object or ledger: one insert, one file, or one pass over the records.
import { recordHash } from "../../src/core/proof/hash.ts";
import { leafHash } from "../../src/core/proof/merkle.ts";

interface Env {
  BASELINE: D1Database;
  CAIRN: D1Database;
  BUCKET: R2Bucket;
}

const NOTES = "CREATE TABLE notes (id INTEGER PRIMARY KEY, content TEXT)";
const PAGE_ROWS = 5000;

/** Reads every one of Cairn's records, and does nothing with them. */
async function readAll(db: D1Database): Promise<number> {
  const query = db.prepare("SELECT * FROM thought_records WHERE log_index > ? ORDER BY log_index LIMIT ?");
  for (let [count, after] = [0, -1]; ; ) {
    const rows = await query.bind(after, PAGE_ROWS).raw<[number]>();
    count += rows.length;
    if (rows.length < PAGE_ROWS) return count;
    after = rows.at(-1)?.[0] ?? after;
  }
}

/**
 * What no verifier can do without: read each entry with its content, and take the entry's leaf hash and the record's
 * hash, with Cairn's own functions. Counts the records that match their entry.
 */
async function hashAll(db: D1Database): Promise<number> {
  const query = db.prepare(
    "SELECT idx, entry, content FROM ledger LEFT JOIN thought_records ON log_index = idx WHERE idx > ? ORDER BY idx LIMIT ?",
  );
  for (let [count, after] = [0, -1]; ; ) {
    const rows = await query.bind(after, PAGE_ROWS).raw<[number, string, string | null]>();
    for (const [, entry, content] of rows) {
      await leafHash(entry);
      if (content === null) continue;
      const { id, type, task_id, timestamp, prev_hash, hash } = JSON.parse(entry);
      if ((await recordHash({ id, type, task_id, content, timestamp, prev_hash })) === hash) count++;
    }
    if (rows.length < PAGE_ROWS) return count;
    after = rows.at(-1)?.[0] ?? after;
  }
}

export default {
  async fetch(request, env) {
    if (request.url.endsWith("/floor")) return Response.json({ record_count: await hashAll(env.CAIRN) });
    if (request.url.endsWith("/file")) {
      const key = crypto.randomUUID();
      await env.BUCKET.put(key, await request.arrayBuffer());
      return Response.json({ key }, { status: 201 });
    }
    const { method } = request;
    if (method === "GET") return Response.json({ record_count: await readAll(env.CAIRN) });
    if (method === "PUT") return Response.json(await env.BASELINE.prepare(NOTES).run());
    const { content } = await request.json<{ content: string }>();
    const { meta } = await env.BASELINE.prepare("INSERT INTO notes (content) VALUES (?)").bind(content).run();
    return Response.json({ id: meta.last_row_id, content }, { status: 201 });
  },
} satisfies ExportedHandler<Env>;
