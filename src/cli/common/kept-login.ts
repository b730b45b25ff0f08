import { configPath, readKept } from "./user-files.ts";

/** What `cairn login` keeps. */
export interface Login {
  /** The server's origin, and the only one that is sent the token. */
  url: string;
  token: string;
  /** The log's verifier key. */
  key: string;
}

export const loginPath = (): string => configPath("login.json");

export const keptLogin = (): Login | undefined => readKept(loginPath());
