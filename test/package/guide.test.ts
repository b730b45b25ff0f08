// Runs the commands of docs/guide in order, in one shell, as a reader with a local server would.
import { readdirSync, readFileSync, symlinkSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { expect, it } from "vitest";
import { newFolder, run, startServer } from "../support/node.ts";

/** A block with one of these starts a server, which the test does itself, or needs an account, a browser or a model. */
const NOT_RUN = ["npm start", "cairn serve", "npx wrangler", "https://cairn.example.com", "-- claude"];

const blocksOf = (path, language) =>
  [...readFileSync(path, "utf8").matchAll(new RegExp(`^\`\`\`${language}\n(.*?)^\`\`\``, "gms"))].map(
    ([, text]) => text,
  );
const blocks = readdirSync("docs/guide")
  .sort()
  .flatMap((page) => blocksOf(join("docs/guide", page), "sh"));
const isRun = (block) => !NOT_RUN.some((words) => block.includes(words));

/** Hashes, times and indexes differ from run to run. */
const withoutFigures = (text) => text.replace(/\b[0-9a-f]{7,}\b|\d+/g, "N");

it("leads from a first task to a restored backup", { timeout: 300_000 }, async () => {
  const [cwd, home, bin] = [newFolder(), newFolder(), newFolder()];
  symlinkSync(resolve("dist/cli.js"), join(bin, "cairn"));
  const server = await startServer({ data: join(cwd, ".cairn"), env: { CAIRN_WEBHOOK_SECRET: undefined } });
  const drill = await startServer({ data: join(home, "cairn-drill") });
  const script = [
    `npm() { [ "$*" = "run demo" ] && "${resolve("node_modules/.bin/tsx")}" "${resolve("scripts/demo.ts")}"; }`,
    "git config --global user.name Reader; git config --global user.email reader@example.com",
    ...blocks.filter(isRun),
  ]
    .join("\n")
    .replaceAll("http://127.0.0.1:8787", server.url)
    .replaceAll("http://127.0.0.1:8788", drill.url)
    // A reader takes longer to get there than the cron takes to make the first backup.
    .replace("cairn backup list", "until cairn backup get >/dev/null 2>&1; do sleep 2; done\n$&");

  const path = [bin, dirname(process.execPath), process.env.PATH].join(":");
  const shell = ["env", "-i", `HOME=${home}`, `TMPDIR=${cwd}`, `PATH=${path}`, "bash", "-eu", "-c", script];
  const { code, stdout, stderr } = await run(shell, { cwd });
  expect(code, stderr).toBe(0);
  expect(stderr).toContain("ERR_GATE_FAILED");
  expect(stdout).toContain("Refused, as it should be.");
  expect(stdout).toContain("Caught.");
  expect(stdout).toContain("History is whole, under the same key");
  // A failure before `&&` does not stop the shell, so look for what those commands leave behind.
  expect(await server.admin.get("/tasks/PAY-142")).toMatchObject({ project_id: "payments" });
  expect((await server.admin.history("shop-2")).at(-1)).toMatchObject({
    actor: "system:waits",
    status: "DONE",
    evidence: { gates: ["ci", "approval"] },
  });
  expect(await server.admin.history("shop-3")).toContainEqual(expect.objectContaining({ answers: true }));
  expect((await server.admin.history("shop-4")).at(-1)).toMatchObject({ kind: "redaction" });
  expect(await drill.admin.get("/tasks/shop-2")).toMatchObject({ status: "DONE" });

  const [whyInReadme] = blocksOf("README.md", "console");
  expect(withoutFigures(stdout)).toContain(withoutFigures(whyInReadme.replace(/^\$ .*\n/, "")));
});

it("gives the commands that cannot run here only flags that they have", async () => {
  const commands = blocks.filter((block) => !isRun(block)).flatMap((block) => block.match(/^cairn .*/gm) ?? []);
  expect(commands).not.toEqual([]);
  for (const command of commands) {
    const [, name, ...words] = command.split(" -- ")[0].split(" ");
    const { stdout } = await run([process.execPath, resolve("dist/cli.js"), name, "--help"]);
    expect(stdout).toContain(`Usage: cairn ${name} `);
    for (const flag of words.filter((word) => word.startsWith("--"))) expect(stdout, command).toContain(`${flag} `);
  }
});
