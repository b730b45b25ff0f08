/** Colours, type, the frame, and the parts that every page uses. */
export const BASE_STYLE = `
:root {
  color-scheme: light dark;
  --page: light-dark(#f6f6f3, #131618);
  --panel: light-dark(#ffffff, #1d2225);
  --well: light-dark(#ecece7, #181c1f);
  --line: light-dark(#d8d8d1, #353c41);
  --text: light-dark(#1d2226, #e7eaec);
  --muted: light-dark(#59626a, #9ca7af);
  --accent: light-dark(#116a5c, #63cdb9);
  --good: light-dark(#14602f, #8fdca8);
  --warn: light-dark(#8a5200, #f0c674);
  --bad: light-dark(#a11f1f, #ff9f9a);
  --info: light-dark(#1f5394, #9cc4f5);
}
* { box-sizing: border-box; }
body { margin: 0; background: var(--page); color: var(--text); font: 15px/1.5 system-ui, sans-serif; overflow-wrap: anywhere; }
main { max-width: 110rem; margin: 0 auto; padding: 1.25rem 1rem 3rem; }
h1 { margin: 0 0 .5rem; font-size: 1.5rem; line-height: 1.25; letter-spacing: -.01em; }
h2 { margin: 0 0 .5rem; font-size: 1rem; }
h1 .muted, h2 .muted { margin-left: .25rem; font-weight: 400; }
p { margin: .5rem 0; }
p:empty, .row:empty, .stack:empty, ul:empty { display: none; }
a, summary { color: var(--accent); cursor: pointer; text-underline-offset: .15em; }
summary { width: fit-content; }
details[open] > summary { margin-bottom: .5rem; }
ul, ol { margin: 0; padding: 0; list-style: none; }
code, pre, .id { font: .82rem/1.5 ui-monospace, monospace; }
pre { margin: .5rem 0; padding: .75rem; border-radius: 6px; background: var(--well); color: var(--text); white-space: pre-wrap; }
time { white-space: nowrap; }
progress { width: 100%; height: .5rem; accent-color: var(--accent); }
dl { display: grid; grid-template-columns: max-content minmax(0, 1fr); gap: .3rem 1rem; margin: 0; font-size: .9rem; }
dd { margin: 0; }
:focus-visible { outline: 2px solid var(--accent); outline-offset: 2px; }

.skip { position: absolute; top: -4rem; padding: .5rem 1rem; background: var(--panel); }
.skip:focus { top: 0; }
.top { display: flex; flex-wrap: wrap; align-items: center; gap: .25rem 1.25rem; min-height: 3.4rem; padding: .3rem 1rem; border-bottom: 1px solid var(--line); background: var(--panel); }
.top nav { flex: 1; }
.top nav, .tabs { display: flex; flex-wrap: wrap; gap: .1rem; white-space: nowrap; }
.top nav :is(a, summary), .tabs a { display: flex; column-gap: .25em; align-items: center; justify-content: center; min-width: 2.75rem; min-height: 2.75rem; padding: 0 .65rem; border-radius: 6px; color: var(--muted); text-decoration: none; }
.top nav :is(a, summary):hover, .tabs a:hover, a[aria-current]:is(.top nav *, .tabs *), .top nav details:has([aria-current]) summary { background: color-mix(in srgb, var(--text) 10%, transparent); color: var(--text); }
.top nav details { position: relative; }
.top nav details summary { width: auto; margin: 0; }
.top nav summary::after { margin-left: .3rem; border: .25rem solid transparent; border-top-color: currentColor; border-bottom: 0; content: ""; }
.menu { position: absolute; top: 100%; right: 0; z-index: 1; min-width: 11rem; padding: .3rem; border: 1px solid var(--line); border-radius: 10px; background: var(--panel); box-shadow: 0 4px 16px #0003; }
.top nav .menu a { justify-content: start; padding-inline: .65rem; }
.pager .button, .top button, .brand { min-height: 2.75rem; align-content: center; }
.brand { display: flex; align-items: center; gap: .45rem; color: var(--text); font-size: 1.1rem; font-weight: 700; text-decoration: none; }
.whoami { max-width: 9rem; overflow: hidden; text-overflow: ellipsis; white-space: nowrap; }

.muted, .id, dt, small { color: var(--muted); }
.small, small { font-size: .82rem; }
.actor { font-weight: 600; }
.row { display: flex; flex-wrap: wrap; align-items: center; gap: .6rem; }
.tight { gap: .3rem; }
.grow { flex: 1 1 12rem; min-width: 0; }
.heading h1 { flex-basis: auto; margin: 0; }
.stack { display: grid; grid-template-columns: minmax(0, 1fr); align-content: start; gap: .85rem; }
.stack > * { margin-block: 0; }
.reading { max-width: 68rem; margin: 0 auto; }
.form-page { max-width: 44rem; margin: 0 auto; }
.narrow { max-width: 28rem; margin: 8vh auto 0; }
.panel { padding: 1rem; border: 1px solid var(--line); border-radius: 10px; background: var(--panel); }
.panel > :is(p, pre):last-child { margin-bottom: 0; }
.panel.stack { gap: .6rem; }
.empty { padding: 3rem 1rem; border: 1px dashed var(--line); border-radius: 10px; color: var(--muted); text-align: center; }
.empty pre { display: inline-block; }
.exact { white-space: pre-wrap; unicode-bidi: plaintext; }
.copyable { user-select: all; }
.fold > details > summary, .to-end { display: block; width: fit-content; min-height: 2.75rem; align-content: center; font-size: .85rem; }
.fold > details[open] > summary { margin: 0; }
.fold > details[open] .when-folded, .fold > details:not([open]) .when-unfolded { display: none; }
@media screen {
  .fold:has(> details:not([open])) > div:not(:has(:focus-visible)) { overflow: hidden; max-height: 9rem; mask-image: linear-gradient(#000 7rem, transparent 9rem); }
}
@media print { .fold > details, .to-end { display: none; } }
.row > .to-end { margin-left: auto; }
#end { scroll-margin-top: 70vh; }
.good { --tone: var(--good); }
.warn { --tone: var(--warn); }
.bad { --tone: var(--bad); }
.info { --tone: var(--info); }
.plain { --tone: var(--muted); }
.badge, .notice { background: color-mix(in srgb, var(--tone) 12%, var(--panel)); color: var(--tone); }
.badge { display: inline-block; max-width: 100%; padding: .05rem .5rem; border-radius: 10px; font-size: .76rem; font-weight: 600; }
.notice { padding: .6rem .9rem; border-left: 3px solid var(--tone); border-radius: 6px; }
:not(.stack) > .notice { margin-block: .75rem; }
main > .notice { margin: 0 auto 1rem; }
main:has(> .reading) > .notice { max-width: 68rem; }
.notice :is(a, summary) { color: inherit; }
.notice dl { margin-top: .4rem; color: var(--text); }
.notice.confirmation { position: sticky; top: .5rem; z-index: 1; }
.confirmation ~ * :target { scroll-margin-top: 8rem; }
.names > bdi { padding: 0 .35rem; border: 1px solid color-mix(in srgb, currentColor 35%, transparent); border-radius: 4px; white-space: pre-wrap; }
.causes { margin: .2rem 0; color: var(--bad); font-size: .88rem; }
.findings li { margin: .4rem 0; font-size: .9rem; }
.findings li:last-child { margin-bottom: 0; }
.panel.listing { padding-block: .3rem; }
.listing > li { padding: .65rem 0; }
.listing > li + li { border-top: 1px solid var(--line); }
.listing p { margin: .15rem 0; }
.listing.owned { margin: .5rem 0 0 .25rem; padding-left: 1rem; border-left: 2px solid var(--line); }
.bullets { padding-left: 1.25rem; list-style: disc; }

.field { display: grid; grid-template-columns: minmax(0, 1fr); align-content: start; gap: .2rem; }
label, legend { font-size: .85rem; font-weight: 600; }
.choice { display: flex; align-items: baseline; gap: .5rem; padding: .2rem 0; font-size: inherit; font-weight: 400; }
fieldset { min-width: 0; margin: 0; border: 1px solid var(--line); border-radius: 8px; }
input:not([type=radio], [type=checkbox]), select, textarea, button, .button { min-height: 2.4rem; max-width: 100%; padding: .4rem .7rem; border: 1px solid var(--line); border-radius: 7px; background: var(--panel); color: var(--text); font: 400 .95rem/1.5 system-ui, sans-serif; }
input { accent-color: var(--accent); }
.field > :is(input, select, textarea) { width: 100%; }
textarea { resize: vertical; }
button, .button { display: inline-block; font-weight: 600; text-align: center; text-decoration: none; cursor: pointer; }
button:hover, .button:hover { border-color: var(--muted); }
button.primary, .button.primary { border-color: var(--accent); background: var(--accent); color: var(--panel); }
button.danger { color: var(--bad); }
button.quiet { border-color: transparent; color: var(--muted); font-weight: 400; }
.pairs { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(max(18rem, 40%), 100%), 1fr)); gap: .85rem; }
.filters { display: flex; flex-wrap: wrap; align-items: end; gap: .5rem; }
.filters .field { flex: 1 1 8rem; }
.filters .field:has([type=search]) { flex: 3 1 14rem; }

@media (max-width: 66rem) {
  .top { justify-content: space-between; }
  .top nav { flex-basis: 100%; order: 2; font-size: .9rem; }
}
@media (max-width: 30rem) {
  .top { padding-inline: .5rem; }
  .top nav > * { flex: auto; }
  .top nav :is(a, summary) { padding-inline: .15rem; }
}
`;
