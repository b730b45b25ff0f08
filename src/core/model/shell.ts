/** One word for a POSIX shell, in a command that is shown for copying. */
export function shellQuoted(text: string): string {
  return `'${text.replaceAll("'", "'\\''")}'`;
}
