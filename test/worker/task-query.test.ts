import { expect, it } from "vitest";
import { times } from "../support/client.ts";
import { admin } from "../support/workerd.ts";

const found = async (query, client = admin) =>
  (await client.get(`/tasks?${new URLSearchParams({ query })}`)).tasks.map(({ id }) => id).sort();
const bothForms = (text) => [text.normalize("NFC"), text.normalize("NFD")];
const CYRILLIC = times(48, (n) => String.fromCharCode(0x400 + n)).join("");

it.each([
  ["ΟΔΟΣ", "οδος", "Οδός", "οδοσ", "ΟΔΌΣ"],
  ["Μαΐου", "ΜΑΪΟΥ"],
  ["İstanbul", "istanbul", "ISTANBUL", "İstanbul".toLowerCase()],
  ["ışık", "IŞIK"],
  ["Éclair café", "éclair CAFÉ"],
  ["Straße", "STRASSE", "STRAẞE"],
  ["ﬁle", "FILE"],
  ["5µm", "5μm"],
  ["Tiếng Việt", "TIẾNG VIỆT"],
  ["한글 ガイド"],
  ["결제시스템장애보고서결제시스템장애보고서"],
  ["Datenbankserverüberwachung"],
  ["internationalisé"],
  ["𐐀𐐁", "𐐨𐐩"],
  [CYRILLIC, CYRILLIC.toLowerCase()],
])("finds %s by any of its spellings, in a title or a description", async (...written) => {
  const spellings = [...new Set(written.flatMap(bothForms))];
  await admin.task("other", { title: "Ünrelated" });
  for (const [id, text] of spellings.entries())
    await admin.task(`t${id}`, id % 2 ? { title: text } : { title: "x", description: text });
  for (const query of spellings)
    expect(await found(query), query).toEqual(times(spellings.length, (id) => `t${id}`).sort());
});

it("needs every word, whole, and keeps to the scope", async () => {
  const outsider = await admin.as("agent", "outsider", ["mine"]);
  await admin.task("mine", { title: "ΟΔΟΣ Ääkkösellinen-yhdyssana __proto__", project_id: "mine" });
  await admin.task("hush", { title: "ΟΔΟΣ", project_id: "hush" });
  expect([await found("οδος"), await found("οδος", outsider)]).toEqual([["hush", "mine"], ["mine"]]);
  for (const query of ["οδος ääkkösellinen-yhdyssana", "__proto__"]) expect(await found(query)).toEqual(["mine"]);
  const hangul = times(1000, (n) => String.fromCharCode(0xac00 + n)).join("");
  for (const query of ["οδος x", "ääkkösellinen-yhdyssanat", hangul]) expect(await found(query)).toEqual([]);
});
