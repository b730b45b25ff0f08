// Writes small backlogs for `cairn import`, and stands between the command and its server.
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { expect, onTestFinished } from "vitest";
import { formatLines } from "./client.ts";
import { cairn, newFile, newFolder } from "./node.ts";

export const issue = (id, fields) => ({ id, title: `Issue ${id}`, status: "open", issue_type: "task", ...fields });
export const blocks = (depends_on_id) => ({ depends_on_id, type: "blocks" });
export const childOf = (depends_on_id) => ({ depends_on_id, type: "parent-child" });
export const closed = { status: "closed" };
export const beadsFile = (...issues) => newFile(formatLines(issues));

export function folderOf(files) {
  const folder = newFolder();
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), content);
  }
  return folder;
}

export const logSize = async (server) => (await server.admin.get("/status")).log.size;

export const commentsOf = async (admin, id) =>
  (await admin.history(id)).filter(({ kind }) => kind === "task.commented").map(({ detail }) => detail?.text);

export const fieldOf = (stored, name) => Object.fromEntries(Object.values(stored).map((task) => [task.id, task[name]]));

/** An import that must succeed. Returns its report, with the project's tasks by id, and each item's notes as text. */
export async function imported(server, format, path, project, ...flags) {
  const { code, stdout } = await cairn(["import", format, path, "--project", project, "--json", ...flags], server);
  expect(code, stdout).toBe(0);
  const report = JSON.parse(stdout);
  const { tasks } = await server.admin.get(`/tasks?project_id=${project}&limit=500`);
  const said = (name) =>
    report.notes
      .filter(({ item }) => item === name)
      .map(({ action, reason }) => `${action}: ${reason}`)
      .join("\n");
  return { ...report, said, stored: Object.fromEntries(tasks.map((task) => [task.id, task])) };
}

/** A proxy on loopback. `intercept(request, forward)` returns the Response to send, or nothing to hang up. */
export async function startProxy(server, intercept) {
  const proxy = createServer(async (request, response) => {
    const { method, url, headers } = request;
    const body = (await text(request)) || undefined;
    const forward = () => fetch(server.url + url, { method, body, headers: { Authorization: headers.authorization } });
    // A call that still waits when the test ends fails as the server stops.
    const reply = await intercept({ method, url, body }, forward).catch(() => undefined);
    if (reply) response.writeHead(reply.status).end(await reply.text());
    else response.destroy();
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void proxy.close());
  return { ...server, env: { ...server.env, CAIRN_URL: `http://127.0.0.1:${proxy.address().port}` } };
}
