// Times `cairn why` against `git blame` in a long history, and counts the rows that finding a commit's tasks reads.
import assert from "node:assert/strict";
import { execFile, execFileSync } from "node:child_process";
import { mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { promisify } from "node:util";
import { asTime, inPool, interleaved, printHeader, printRow, verdict } from "./measure.ts";
import { type Service, startService, THOUGHT } from "./service.ts";

const SECRET = "bench-gitlab-secret";
/** One task in so many has a commit and a merged pull request, since each takes two more requests. */
const LANDED_EVERY = 10;

/** The file that each adds, and its parents' numbers. They count from 1, and are the oldest, so git walks the furthest. */
const FIRST_COMMITS: [file: string, ...parents: number[]][] = [
  ["named"],
  ["merged", 1],
  ["merged-last", 2],
  ["merged", 1, 3],
  ["rebased", 1],
  ["rebased-last", 5],
  ["rebased", 4],
  ["rebased-last", 7],
  ["person", 8],
];
/** So many commits after those have no task, which makes the search for a rebased series as long as it gets. */
const UNLINKED = 200;

const CASES = [
  ["A commit that a task names", "named", ["named"]],
  ["In a merged series", "merged", ["merged"]],
  ["In a rebased series", "rebased", ["rebased"]],
  ["No task", "person", []],
] as const;

/** Returns what gives each commit's hash by its number. */
async function buildRepository(cwd: string, env: NodeJS.ProcessEnv, size: number): Promise<(mark: number) => string> {
  const commits = Array.from({ length: size }, (_, position) => {
    const [file, first, second] = FIRST_COMMITS[position] ?? [`src/${position % 50}`, position];
    const text = position < FIRST_COMMITS.length ? file : position;
    return [
      `commit refs/heads/main\nmark :${position + 1}\ncommitter Bench <bench@example.com> ${1e9 + position} +0000\ndata 0\n`,
      first ? `from :${first}\n` : "",
      second ? `merge :${second}\n` : "",
      `M 100644 inline ${file}\ndata <<END\n${text}\nEND\n\n`,
    ].join("");
  });
  execFileSync("git", ["init", "-q", "-b", "main"], { cwd, env });
  execFileSync("git", ["fast-import", "--quiet", "--export-marks=.git/marks"], { cwd, env, input: commits.join("") });
  execFileSync("git", ["reset", "-q", "--hard"], { cwd, env });
  const marks = (await readFile(join(cwd, ".git/marks"), "utf8")).split("\n");
  const hashes = new Map(marks.map((line) => line.split(" ") as [string, string]));
  return (mark) => hashes.get(`:${mark}`) as string;
}

async function land({ call }: Service, id: string, iid: number, head: string, landed = head): Promise<void> {
  await call("PATCH", `/v1/tasks/${id}`, { commit: head });
  const object_attributes = {
    ...{ iid, state: "merged", action: "merge", target_branch: "main", last_commit: { id: head } },
    ...{ merge_commit_sha: landed, updated_at: new Date().toISOString(), url: `https://gitlab.example/${iid}` },
  };
  const project = { path_with_namespace: "acme/shop", default_branch: "main" };
  const event = { object_kind: "merge_request", user: { id: 1, username: "member" }, project, object_attributes };
  await call("POST", "/webhooks/gitlab", event, { "X-Gitlab-Token": SECRET });
}

async function grow(service: Service, from: number, to: number, hashOf: (mark: number) => string): Promise<void> {
  await inPool(64, to - from, async (turn) => {
    const number = from + turn;
    await service.call("POST", "/v1/tasks", { id: `t${number}`, title: `Task ${number}` });
    if (number > UNLINKED && number % LANDED_EVERY === 0) await land(service, `t${number}`, number, hashOf(number));
  });
  await service.call("GET", "/v1/status");
}

/** As the admin, whose token costs no row. */
async function rowsToFind({ call, asAdmin }: Service, hashes: string[]): Promise<number> {
  await call("GET", "/probe");
  for (const hash of hashes) await call("GET", `/v1/commits/${hash}`, undefined, asAdmin);
  return (await call<{ rowsRead: number }>("GET", "/probe")).rowsRead;
}

async function timeCases(cwd: string, env: NodeJS.ProcessEnv): Promise<void> {
  const run = (program: string, ...args: string[]): Promise<{ stdout: string }> =>
    promisify(execFile)(program, args, { cwd, env });
  printHeader("Case, p50", "git blame", "cairn why", "Target");
  for (const [name, file, expected] of CASES) {
    const { blame, why } = await interleaved(3, {
      blame: () => run("git", "blame", "-L1,1", file),
      async why() {
        // It exits with 1 where there is no task.
        const { stdout } = await run(process.execPath, resolve("dist/cli.js"), "why", "--json", `${file}:1`).catch(
          (failed) => failed,
        );
        assert.deepEqual(
          JSON.parse(stdout).tasks?.map(({ id }: { id: string }) => id),
          expected,
          stdout,
        );
      },
    });
    printRow(name, asTime(blame), asTime(why), verdict("≤ git blame + 1 s", why <= blame + 1000));
  }
}

export async function benchWhy(size = 20_000): Promise<void> {
  const folder = await mkdtemp(join(tmpdir(), "cairn-bench-"));
  const service = await startService({ probe: true, env: { CAIRN_GITLAB_SECRET: SECRET } });
  try {
    const env = { PATH: process.env.PATH, HOME: folder, ...service.commandEnv };
    const hashOf = await buildRepository(folder, env, size);
    for (const [id, head, landed] of [
      ["named", 1, 1],
      ["merged", 3, 4],
      ["rebased", 6, 8],
    ] as const) {
      await service.call("POST", "/v1/tasks", { id, title: `Task ${id}` });
      await service.call("POST", `/v1/tasks/${id}/thoughts/batch`, { records: Array(20).fill(THOUGHT) });
      await land(service, id, head, hashOf(head), hashOf(landed));
    }
    const asked = [hashOf(1), hashOf(4), hashOf(8).slice(0, 10), hashOf(9)];
    await grow(service, 0, size / 10, hashOf);
    const small = await rowsToFind(service, asked);
    await grow(service, size / 10, size, hashOf);
    const large = await rowsToFind(service, asked);
    printHeader("Rows read", ...[size / 10, size].map((tasks) => `${tasks.toLocaleString("en")} tasks`), "Target");
    printRow(
      "Four of `GET /commits/{hash}`",
      String(small),
      String(large),
      verdict("the same", small > 0 && small === large),
    );
    await timeCases(folder, env);
  } finally {
    await service.stop();
    await rm(folder, { recursive: true });
  }
}
