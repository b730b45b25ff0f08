import { admin } from "./workerd.ts";

export const search = (text, more = {}) => admin.get(`/search?${new URLSearchParams({ query: text, ...more })}`);
export const snippets = async (...question) => (await search(...question)).results.map(({ snippet }) => snippet);
export const redact = ({ log_index }) => admin.post("/redactions", { index: log_index, reason: "It leaked zqxjkvbw" });

export async function allPages(text, more) {
  const pages = [await search(text, more)];
  while (pages.at(-1).next_cursor) pages.push(await search(text, { ...more, cursor: pages.at(-1).next_cursor }));
  return pages.flatMap(({ results }) => results);
}
