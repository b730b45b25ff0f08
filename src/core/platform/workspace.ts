import { type DrizzleD1Database, drizzle } from "drizzle-orm/d1";
import type { JWTVerifyGetKey } from "jose";
import type { AuthorizationServer } from "oauth4webapi";
import type { Principal } from "../model/roles.ts";
import type { Env } from "./env.ts";
import type { Keys } from "./keys.ts";
import { deriveKeys } from "./keys.ts";
import { scopedDatabase } from "./scoped-database.ts";
import { Settings } from "./settings.ts";

type Namespace = { [Name in keyof Env]-?: Env[Name] extends DurableObjectNamespace ? Name : never }[keyof Env];

/** What an OIDC provider last published, and how the latest try to fetch that went. */
export interface KnownProvider {
  published?: { metadata: AuthorizationServer; keys: JWTVerifyGetKey; at: number };
  triedAt: number;
  isFetching: boolean;
  fault?: string;
}

/** What an isolate remembers of one workspace between requests. */
class Caches {
  keys: Keys | undefined;
  /** By the hash of the secret or the JWT. */
  readonly trustedTokens = new Map<string, { identity: Principal & { fingerprint: string }; until: number }>();
  /** By issuer. */
  readonly providers = new Map<string, KnownProvider>();
  /** Grants that had not ended when D1 was last asked, by id. */
  readonly activeGrants = new Map<string, { until: number; usedAt: number }>();
  lastWake = 0;
  isOriginNoted = false;
}

/** One deployment's database, settings, keys and Durable Objects. */
export class Workspace {
  readonly d1: D1Database;
  readonly db: DrizzleD1Database;
  readonly oauthKv: KVNamespace;
  readonly files: R2Bucket | undefined;
  readonly settings: Settings;

  constructor(
    private readonly env: Env,
    readonly caches: Caches = new Caches(),
    private readonly whole?: Workspace,
  ) {
    this.d1 = env.DB;
    this.db = drizzle(env.DB);
    this.oauthKv = env.OAUTH_KV;
    this.files = env.FILES;
    this.settings = new Settings(env);
  }

  async keys(): Promise<Keys> {
    this.caches.keys ??= await deriveKeys(this.settings.secret("CAIRN_SIGNING_KEY"));
    return this.caches.keys;
  }

  /** A new stub. The location hint counts only the first time that a name is ever used. */
  object<Stub>(namespace: Namespace, name: string): Stub {
    return this.env[namespace].getByName(name, { locationHint: this.settings.locationHint() }) as Stub;
  }

  /** The workspace as `principal` may read it. */
  seenBy({ actor, projects }: Principal): Workspace {
    const whole = this.unscoped();
    if (projects === undefined) return whole;
    return new Workspace({ ...whole.env, DB: scopedDatabase(whole.d1, { actor, projects }) }, this.caches, whole);
  }

  /** For rules and checks that must see everything. Nothing that is read through it may reach a scoped caller. */
  unscoped(): Workspace {
    return this.whole ?? this;
  }

  /** The same workspace, with a count of the statements and the reads of files that are made through it. */
  metered(): { workspace: Workspace; statements(): number } {
    let count = 0;
    const DB = {
      prepare: (text: string): D1PreparedStatement => {
        count++;
        return this.d1.prepare(text);
      },
      batch: (statements: D1PreparedStatement[]): Promise<D1Result[]> => this.d1.batch(statements),
    };
    const { files } = this;
    const FILES = files && {
      get: (key: string): Promise<R2ObjectBody | null> => {
        count++;
        return files.get(key);
      },
    };
    return {
      workspace: new Workspace(
        { ...this.env, DB: DB as D1Database, FILES: FILES as R2Bucket | undefined },
        this.caches,
        this.whole,
      ),
      statements: () => count,
    };
  }
}

const workspaces = new WeakMap<Env, Workspace>();

/** The runtime hands an isolate the same `env` on every call, so its workspace and caches last as long as it does. */
export function workspaceOf(env: Env): Workspace {
  const workspace = workspaces.get(env) ?? new Workspace(env);
  workspaces.set(env, workspace);
  return workspace;
}
