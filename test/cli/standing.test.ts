import { expect, it } from "vitest";
import { standingsIn } from "../../src/cli/audit/standing.ts";
import { Replay } from "../../src/core/model/replay.ts";

it("says that a provider vouched only for what a person did while bound to it", () => {
  const token = { name: "ada", actor: "admin", at: "2030-01-01T00:00:00.000Z", token_hash: "a".repeat(64) };
  const accepted = { ...token, kind: "token.accepted", actor: "ada" };
  const rotated = { ...token, kind: "token.rotated", invite: true };
  const bound = (issuer) => ({ ...accepted, issuer, subject_hash: "b".repeat(64) });
  const created = { ...token, kind: "token.created", role: "lead", expires_at: null, invite: true };
  const lines = [created, accepted, rotated, bound("https://one.example"), rotated, bound("https://two.example")].map(
    (entry, place) => ({ entry, location: { index: place * 10 } }),
  );
  const replay = new Replay();
  for (const { entry, location } of lines) expect(replay.add(location.index, entry)).toBeUndefined();
  const standingAt = standingsIn(lines, replay);
  expect([15, 35, 55].map((index) => standingAt("ada", index).issuer)).toEqual([
    undefined,
    "https://one.example",
    "https://two.example",
  ]);
});
