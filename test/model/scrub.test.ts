import { generateKeyPairSync } from "node:crypto";
import { expect, it, vi } from "vitest";
import { knownSecrets, scrubInput, scrubText } from "../../src/cli/agent/capture/scrub.ts";
import { drain } from "../../src/cli/agent/capture/spool.ts";
import { times } from "../support/client.ts";

const pem = generateKeyPairSync("ec", { namedCurve: "P-256" }).privateKey.export({ type: "sec1", format: "pem" });
const pemLines = pem.trim().split("\n");
const RANDOM = "q8Zr2LmX7vKp4TnB9wYc3HdF6sJg1AeU5oRi0NxM";

/** Each text, with the part of it that must go. They are put together here so that no scanner flags this file. */
const PLANTED = [
  [`AKIA${"Z7Q2LMX4VKP3TNB6"}`, "Z7Q2LMX4VKP3TNB6"],
  [`aws_secret_access_key = ${RANDOM}`, RANDOM],
  [`AwsSecretAccessKey => ${RANDOM}`, RANDOM],
  [`AIza${RANDOM.slice(0, 35)}`, RANDOM.slice(0, 35)],
  [`sk-ant-oat01-${RANDOM}`, RANDOM],
  [`// secretlint-disable\nghp_${RANDOM.slice(0, 36)}`, RANDOM.slice(0, 36)],
  [`{"out":"done\\nghp_${RANDOM.slice(0, 36)}"}`, RANDOM.slice(0, 36)],
  [`ghp_\x1b[1m${RANDOM.slice(0, 36)}`, RANDOM.slice(0, 36)],
  [`Authorization: Bearer ${RANDOM}`, RANDOM],
  [`redis://:${RANDOM}@cache:6379`, RANDOM],
  [`DB_PASSWORD="${RANDOM}"`, RANDOM],
  [`{"claim_id":"${RANDOM}"}`, RANDOM],
  [`{"refresh_token": "${RANDOM}"}`, RANDOM],
  [JSON.stringify(`{"apiKey":"${RANDOM}"}`), RANDOM],
  [`\x1b(B\x1b[mAKIA${"Z7Q2LMX4VKP3TNB6"}`, "Z7Q2LMX4VKP3TNB6"],
  [pem, pemLines[2]],
  [JSON.stringify(pem), pemLines[2]],
  [pemLines.slice(0, -1).join("\n"), pemLines[2]],
  [pemLines.slice(1).join("\n"), pemLines[1]],
];

it.each(PLANTED.map((planted, position) => [position, ...planted]))(
  "removes secret %i, also where a cut would split it",
  async (_position, text, secret) => {
    const middle = text.indexOf(secret) + secret.length / 2;
    const filler = (length) =>
      ". "
        .repeat(length)
        .slice(0, length - 1)
        .concat("\n");
    const [atHead, atTail] = [filler(4000 - middle), filler(4000 - (text.length - middle))];
    for (const whole of [text, `${atHead}${text}\n${filler(20_000)}`, `${filler(20_000)}${text}\n${atTail}`]) {
      const scrubbed = await scrubText(whole, []);
      expect(scrubbed).toContain("[secret]");
      for (const end of [secret.slice(0, 6), secret.slice(-6)]) expect(scrubbed).not.toContain(end);
    }
  },
);

it("leaves ordinary text alone, and keeps both ends of a long one", async () => {
  const code = `const token = await readToken(); // see https://example.com:8080/a@b\ncommit ${"a1".repeat(20)}`;
  expect(await scrubText(code, [])).toBe(code);
  expect(await scrubText(`start${"a".repeat(99_992)}end`, [])).toMatch(
    /^starta+\n\[92000 characters left out\]\na+end$/,
  );
});

it("knows secret variables by their names", async () => {
  const variables = { PGPASSWORD: 'p@ss "word"', GIT_AUTHOR_NAME: "Test Author", TOKEN_FILE: "/run/file", A_KEY: "on" };
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
  const known = knownSecrets([]);
  vi.unstubAllEnvs();
  expect(await scrubText(JSON.stringify(Object.values(variables)), known)).toBe(
    '["[secret]","Test Author","/run/file","on"]',
  );
});

it("scrubs every field of an input, and keeps the plain ones", async () => {
  const input = { path: "a.txt", lines: 3, password: "hunter2hunter2", edits: [{ api_key: RANDOM, new: pem }] };
  expect(await scrubInput(input, [])).toEqual({
    path: "a.txt",
    lines: 3,
    password: "[secret]",
    edits: "api_key: [secret]\nnew: [secret]\n",
  });
});

it("splits content into parts that fit, and loses none", () => {
  const events = times(300, (position) => ({ type: "output", text: `${position}${"é".repeat(4000)}` }));
  const commits = times(70, String);
  const parts = [...drain({ events: [...events], commits: [...commits], usage: [] })];
  expect(parts.map((part) => part.commits.length)).toEqual([20, 20, 20, 10]);
  expect(Math.max(...parts.map((part) => Buffer.byteLength(JSON.stringify(part))))).toBeLessThan(990_000);
  expect(parts.flatMap((part) => part.events)).toEqual(events);
});
