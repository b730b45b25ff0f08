// The real local R2, behind the limits of the deployed one.
import { chargeCall } from "./invocations.ts";
import { R2_ERRORS } from "./limits.ts";
import { type Caller, platform } from "./platform.ts";

const WRITE_INTERVAL_MS = 1000;
const KEYS_A_DELETE = 1000;

const writtenAt = new Map<string, number>();

export function strictR2(real: R2Bucket, caller: Caller): R2Bucket {
  const methods = (["get", "head", "list", "put", "delete"] as const).map((method) => [
    method,
    async (key: string | string[], ...rest: unknown[]): Promise<unknown> => {
      platform.report.bucketCalls[method]++;
      chargeCall(caller);
      if (Array.isArray(key) && key.length > KEYS_A_DELETE) platform.refuse(caller, `delete: ${R2_ERRORS.tooManyKeys}`);
      if (method === "put") {
        if (Date.now() - (writtenAt.get(String(key)) ?? 0) < WRITE_INTERVAL_MS)
          platform.refuse(caller, `put: ${R2_ERRORS.sameKey}`);
        writtenAt.set(String(key), Date.now());
      }
      platform.strike("before", [`R2 ${method}`]);
      const result: unknown = await Reflect.apply(real[method], real, [key, ...rest]);
      platform.strike("after", [`R2 ${method}`]);
      return result;
    },
  ]);
  return Object.fromEntries(methods);
}
