// Results of work that is done together, and succeeds or fails item by item.

export const fulfilled = <Value>(value: Value): PromiseSettledResult<Value> => ({ status: "fulfilled", value });
export const rejected = (reason: unknown): PromiseRejectedResult => ({ status: "rejected", reason });

export function unwrap<Value>(settled: PromiseSettledResult<Value> | undefined): Value {
  if (settled?.status !== "fulfilled") throw settled?.reason;
  return settled.value;
}
