// The real local KV, which takes one write a second to a key.
import { type Caller, platform } from "./platform.ts";

const WRITE_INTERVAL_MS = 1000;

const writtenAt = new Map<string, number>();

export function strictKv(real: KVNamespace, caller: Caller): KVNamespace {
  const admit = (method: string, key: string): void => {
    if (Date.now() - (writtenAt.get(key) ?? 0) < WRITE_INTERVAL_MS)
      platform.refuse(caller, `KV ${method} failed: 429 Too Many Requests`);
    writtenAt.set(key, Date.now());
  };
  return {
    get: real.get.bind(real),
    getWithMetadata: real.getWithMetadata.bind(real),
    list: real.list.bind(real),
    async put(key, value, options) {
      admit("PUT", key);
      await real.put(key, value, options);
    },
    async delete(key) {
      admit("DELETE", key);
      await real.delete(key);
    },
  };
}
