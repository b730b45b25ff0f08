// Turns text and questions into the same words. FTS5 then splits at punctuation and stems English.

const MAX_TERMS = 24;
const MAX_LITERALS = 6;

/** Scripts that put no space after a word. Each letter is indexed alone, and a word is sought as a phrase of letters. */
const UNSPACED = "\\p{sc=Han}\\p{sc=Hiragana}\\p{sc=Katakana}\\p{sc=Hangul}\\p{sc=Thai}ー";
const UNSPACED_LETTER = new RegExp(`[${UNSPACED}]`, "gu");
const UNSPACED_RUN = new RegExp(`([${UNSPACED}]+)`, "u");
const WORD = /[\p{L}\p{N}][\p{L}\p{N}\p{M}]*/gu;
const WORD_OR_SIGN = new RegExp(`${WORD.source}|[!-~]`, "gu");
const QUOTED = /["“”„«»`]([^"“”„«»`]+)["“”„«»`]/g;
/** The punctuation of the sentence around a name, which is no part of the name. */
const SURROUNDING = /^[("'`“‘„«[¿¡]+|[)"'`”’»\].,;:!?]+$/g;
/** An apostrophe makes no name of a word. */
const HAS_SIGN = /(?!')[!-/:-@[-`{-~]/;
const HUMP = /(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})/g;
const HAS_HUMP = /[a-z\d][A-Z]|[A-Z]{2}[a-z]{2}/;
/** Unicode does not count a stroke as an accent. */
const STROKED: Record<string, string> = { ø: "o", ł: "l", đ: "d" };

const FILLERS = new Set(
  `a about an and any are as at be been but by can could d did didn do does doesn don for from had has have how i if in
  into is isn it its ll m me my not of on or our re s should so t than that the their them then there these they this
  those to us ve was wasn we were what when where which who why will with would you your
  的 了 是 在 和 吗 呢 我 我们 什么 为什么 为 怎么 の は が を に で と も か へ た し て な なぜ です ます`.split(
    /\s+/,
  ),
);

const segmenter = new Intl.Segmenter("und", { granularity: "word" });

/** One word of a question, in each of the spellings that count as it. */
export type Term = [whole: string, ...others: string[]];

function withoutAccents(text: string): string {
  return text
    .normalize("NFKD")
    .replace(/[\u0300-\u036f]/g, "")
    .normalize("NFC");
}

/** By way of upper case, so that ß is ss. */
function foldCase(text: string): string {
  return text
    .toUpperCase()
    .toLowerCase()
    .replace(/[øłđ]/g, (letter) => STROKED[letter] as string)
    .replace(UNSPACED_LETTER, " $& ");
}

/** `parseHttpDate` stands both whole and in its parts. */
function spellings(word: string): Term {
  return HAS_HUMP.test(word) ? [word, word.replace(HUMP, " ")] : [word];
}

export function wordsIn(text: string): string[] {
  return text.match(WORD) ?? [];
}

/** One space between each two. FTS5 passes over the ASCII signs, which are kept so that `C++` can be told from `C`. */
function spaced(wordsAndSigns: string[]): string {
  return foldCase(wordsAndSigns.join(" ")).replace(/ {2,}/g, " ").trim();
}

function wordsAndSignsIn(text: string): string[] {
  return withoutAccents(text).match(WORD_OR_SIGN) ?? [];
}

/** The parts of words such as `parseHttpDate` come last, so that they interrupt no phrase. */
export function indexedWords(text: string): string {
  const written = wordsAndSignsIn(text);
  return spaced(written.concat(written.flatMap((word) => spellings(word).slice(1))));
}

/** The segmenter splits a word that it does not know into letters. Most words have two, so a lone pair is joined again. */
function segmentsOf(run: string): string[] {
  const groups: string[][] = [[]];
  for (const { segment } of segmenter.segment(run)) {
    if (segment.length === 1 && !FILLERS.has(segment)) groups.at(-1)?.push(segment);
    else groups.push([segment], []);
  }
  return groups.flatMap((group) => (group.length === 2 ? group.join("") : group));
}

function splitUnspaced(word: string): string[] {
  return word
    .split(UNSPACED_RUN)
    .flatMap((run) => (run.length > 2 && UNSPACED_RUN.test(run) ? segmentsOf(run) : run))
    .filter(Boolean);
}

/** The words that carry a question's meaning. They hold letters and digits only, so none can be an FTS5 operator. */
export function termsOf(query: string): Term[] {
  const words = wordsIn(withoutAccents(query)).flatMap(splitUnspaced);
  const telling = words.filter((word) => !FILLERS.has(word.toLowerCase()));
  const terms = (telling.length > 0 ? telling : words).map(
    (word) => spellings(word).map((spelling) => foldCase(spelling).trim()) as Term,
  );
  return [...new Map(terms.map((term) => [term[0], term])).values()].slice(0, MAX_TERMS);
}

function namesIn(text: string): string[] {
  return text.split(/\s+/).flatMap((name) => name.replace(SURROUNDING, "") || []);
}

/** What an exact match holds: each quotation and each name with a sign in it, or else the whole question. */
export function literalsOf(query: string): string[] {
  const quotations = [...query.matchAll(QUOTED)].map(([, quotation]) => quotation as string);
  const marked = [...quotations, ...namesIn(query.replace(QUOTED, " ")).filter((name) => HAS_SIGN.test(name))];
  const literals = marked.length > 0 ? marked : [query.trim().replace(SURROUNDING, "")];
  return literals.flatMap((literal) => spaced(wordsAndSignsIn(literal)) || []).slice(0, MAX_LITERALS);
}

/** What may be a task's id. Among other words, a plain word or number is not taken for one. */
export function idsOf(query: string): string[] {
  const names = namesIn(query.normalize("NFKC"))
    .map((name) => name.replace(/^#/, ""))
    .flatMap((name) => name.split(/['’]s$|[/,]/).filter(Boolean));
  const ids = names.length === 1 ? [query.trim(), ...names] : names.filter((name) => !/^(\p{L}+|\d+)$/u.test(name));
  return [...new Set(ids)].slice(0, MAX_TERMS);
}
