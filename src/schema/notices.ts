import * as z from "zod";

export const noticeStatus = z.object({
  /** `paused` follows a Retry-After, and `gone` a 410. */
  state: z.enum(["off", "on", "paused", "gone"]),
  backlog: z.int(),
  oldest_at: z.string().nullable(),
  paused_until: z.string().nullable(),
});

export type NoticeStatus = z.infer<typeof noticeStatus>;

export const statusBacklog = noticeStatus.extend({
  /** `paused` follows a rate limit. */
  state: z.enum(["off", "on", "paused"]),
  failures: z.array(z.object({ repository: z.string(), commit: z.string(), cause: z.string() })),
});

export type StatusBacklog = z.infer<typeof statusBacklog>;
