// The part of it that workerd's `nodejs_als` flag gives. The Workers types leave it out.
declare module "node:async_hooks" {
  export class AsyncLocalStorage<Store> {
    getStore(): Store | undefined;
    run<Result>(store: Store, work: () => Result): Result;
  }
}
