import { expect, it } from "vitest";
import { app } from "../../src/routes/app.ts";
import { admin } from "../support/workerd.ts";

// One route that overlaps another is enough for Hono to fall back, for all routes and without a word.
it("has routes that Hono's fastest router can hold", async () => {
  await admin.get("/ping");
  expect(app.router.name).toBe("SmartRouter + RegExpRouter");
});
