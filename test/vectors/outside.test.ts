// Test data that others publish. CAIRN_VECTORS names a folder with a copy: see docs/development.md.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { canonicalJson } from "../../src/core/proof/hash.ts";
import { checkConsistency, checkInclusion } from "../../src/core/proof/merkle.ts";
import { openNote, parseVerifier } from "../../src/core/proof/note.ts";
import { SECRETS, startServer } from "../support/node.ts";
import { webhookClient } from "../support/webhooks.ts";

const folder = process.env.CAIRN_VECTORS;
if (!folder) throw new Error("Set CAIRN_VECTORS to the folder that holds the outside test vectors.");

const read = (...path) => readFileSync(join(folder, ...path), "utf8");
const jsonFiles = (path) =>
  readdirSync(join(folder, path), { recursive: true }).filter((name) => name.endsWith(".json"));
const bytes = (base64) => Buffer.from(base64 ?? "", "base64");

describe("RFC 6962", () => {
  it.each(jsonFiles("merkle/inclusion"))("inclusion %s", async (name) => {
    const { leafHash, leafIdx, treeSize, root, proof, wantErr } = JSON.parse(read("merkle/inclusion", name));
    expect(
      await checkInclusion(bytes(leafHash), leafIdx, { size: treeSize, root: bytes(root) }, (proof ?? []).map(bytes)),
    ).toBe(!wantErr);
  });

  it.each(jsonFiles("merkle/consistency"))("consistency %s", async (name) => {
    const { size1, size2, root1, root2, proof, wantErr } = JSON.parse(read("merkle/consistency", name));
    expect(
      await checkConsistency(
        { size: size1, root: bytes(root1) },
        { size: size2, root: bytes(root2) },
        (proof ?? []).map(bytes),
      ),
    ).toBe(!wantErr);
  });
});

it.each(jsonFiles("jcs/input"))("RFC 8785 %s", (name) => {
  expect(canonicalJson(JSON.parse(read("jcs/input", name)))).toBe(read("jcs/output", name));
});

it("opens C2SP's example note", async () => {
  const verifier = await parseVerifier("example.com/foo+530d903a+AekyeRrm56hApGFkyQR4ZCbV54Id2LKaANYcrnKv3U2k");
  expect(await openNote(read("note.txt"), verifier)).toBe("This is an example message.\n");
});

it.each([false, true])("reads GitHub's example deliveries (form-encoded: %s)", async (form) => {
  const { url, admin } = await startServer();
  const ci = webhookClient(fetch, url, SECRETS);
  const deliver = (name) => ci.github(name.split(".")[0], read("github", `${name}.json`), { form });
  expect(await deliver("ping")).toMatchObject({ http: 200, status: "ignored" });
  const started = { trigger: "repository_dispatch", ref: "master" };
  for (const [file, name, status, origin] of [
    ["check_run.created", "Octocoders-linter", "pending"],
    ["check_run.completed", "Octocoders-linter", "success"],
    ["workflow_run.completed", "test", "success", started],
    ["workflow_run.requested", "test", "success", started],
    ["status", "default", "success"],
  ]) {
    const { commit, http } = await deliver(file);
    await admin.task(file);
    expect([http, (await admin.patch(`/tasks/${file}`, { commit })).ci], file).toMatchObject([
      200,
      { status, checks: [{ name, ...origin }] },
    ]);
  }
});

it("takes real deliveries about pull requests", async () => {
  const env = { ...SECRETS, CAIRN_GITLAB_SECRET: "gitlab-test-secret" };
  const server = await startServer({ env });
  const hooks = webhookClient(fetch, server.url, env);
  const shown = [];
  for (const name of jsonFiles("pull-requests").sort()) {
    const payload = JSON.parse(read("pull-requests", name));
    const event = payload.review ? "pull_request_review" : "pull_request";
    const reply = await (name.startsWith("gitlab") ? hooks.gitlab(payload) : hooks.github(event, payload));
    expect(reply, name).toMatchObject({ http: 200, status: "stored" });
    const commit = payload.pull_request?.head.sha ?? payload.object_attributes.last_commit.id;
    await server.admin.task(name);
    const [pull] = (await server.admin.patch(`/tasks/${name}`, { commit })).pull_requests;
    shown.push([name, pull.state, pull.merge_commit?.slice(0, 7), ...pull.reviews.map(({ state }) => state)].join(" "));
  }
  expect(shown).toEqual([
    "github-closed-unmerged.json closed ",
    "github-merged.json merged 473d70e",
    "github-opened.json closed ",
    "github-review-submitted.json closed  commented",
    "github-synchronize.json closed  commented",
    "gitlab-approved.json open  approved",
    "gitlab-merged.json merged 43411b5",
    "gitlab-opened.json open ",
  ]);
});
