import { Webhook } from "standardwebhooks";
import type { Settings } from "../../platform/settings.ts";
import { misconfigured } from "../../platform/settings.ts";

export interface Target {
  url: string;
  /** Absent without CAIRN_NOTIFY_SECRET. Slack, for one, checks no signature. */
  signer?: Webhook;
}

/** The error leaves the value out, since a receiver's URL is often its only secret. */
function receiverUrl(text: string): string {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url && /^https?:$/.test(url.protocol)) return url.href;
  throw misconfigured("CAIRN_NOTIFY_URL must be an http or https URL");
}

function signerOf(secret: string): Webhook {
  try {
    return new Webhook(secret);
  } catch {
    throw misconfigured("CAIRN_NOTIFY_SECRET must be whsec_ followed by base64");
  }
}

/** Undefined while notices are off. Throws if one of their settings is wrong. */
export function readTarget(settings: Settings): Target | undefined {
  if (!settings.notifyUrl()) return undefined;
  const secret = settings.secret("CAIRN_NOTIFY_SECRET");
  return { url: receiverUrl(settings.notifyUrl()), signer: secret ? signerOf(secret) : undefined };
}
