// The package is held below 1.6.0, which has types of its own but crashes Node 20 as it loads.
declare module "fs-native-extensions" {
  /** Takes an exclusive lock on the whole file, which lasts until the descriptor is closed. */
  export function tryLock(descriptor: number): boolean;
}
