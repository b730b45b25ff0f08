// What it costs a job to prove itself with a JWT, in place of a secret.
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { exportJWK, generateKeyPair, SignJWT } from "jose";
import { asTime, interleaved, printComparison, printHeader } from "./measure.ts";
import { fill, startService, THOUGHT } from "./service.ts";

const ROUNDS = 600;

export async function benchJobs(): Promise<void> {
  const { publicKey, privateKey } = await generateKeyPair("RS256");
  const keys = [await exportJWK(publicKey)];
  // One document serves as both the provider's metadata and its keys.
  const provider = createServer((_request, response) =>
    response.end(JSON.stringify({ issuer, jwks_uri: issuer, keys })),
  );
  await once(provider.listen(0, "127.0.0.1"), "listening");
  const issuer = `http://127.0.0.1:${(provider.address() as AddressInfo).port}`;
  const service = await startService();
  try {
    await fill(service, 0, 1, 0);
    const identity = { issuer, claims: { sub: "job" } };
    await service.call("POST", "/v1/tokens", { name: "job", role: "agent", identity }, service.asAdmin);
    const sign = (_: unknown, jti: number): Promise<string> =>
      new SignJWT({ iss: issuer, sub: "job", aud: service.commandEnv.CAIRN_URL, jti: String(jti) })
        .setProtectedHeader({ alg: "RS256" })
        .setExpirationTime("10m")
        .sign(privateKey);
    const [kept, ...fresh] = await Promise.all(Array.from({ length: 2 * ROUNDS }, sign));
    const append = (jwt?: string): Promise<unknown> =>
      service.call("POST", "/v1/tasks/t0/thoughts", THOUGHT, jwt ? { Authorization: `Bearer ${jwt}` } : {});
    const times = await interleaved(ROUNDS, {
      secret: () => append(),
      kept: () => append(kept),
      fresh: (round) => append(fresh[round]),
    });
    printHeader("An append, p50", "Under a secret", "Under a JWT", "Ratio", "Target");
    printComparison("The same JWT again", asTime, times.secret, times.kept, { atMost: 1.2 });
    printComparison("A new JWT for each call", asTime, times.secret, times.fresh, { atMost: 1.2 });
  } finally {
    provider.close();
    await service.stop();
  }
}
