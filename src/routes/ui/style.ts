export const STYLESHEET = `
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
  --warn: light-dark(#754c00, #f0c674);
  --bad: light-dark(#a11f1f, #ff9f9a);
}
* { box-sizing: border-box; }
body { margin: 0; background: var(--page); color: var(--text); font: 15px/1.5 system-ui, sans-serif; overflow-wrap: anywhere; }
main { max-width: 96rem; margin: 0 auto; padding: 1.25rem 1rem 3rem; }
h1 { margin: 0 0 .75rem; font-size: 1.5rem; line-height: 1.25; letter-spacing: -.01em; }
h2 { margin: 0 0 .5rem; font-size: 1rem; }
p { margin: .5rem 0; }
p:empty { display: none; }
a, summary { color: var(--accent); cursor: pointer; }
ul, ol { margin: 0; padding: 0; list-style: none; }
code, pre, .id { font: .82rem/1.5 ui-monospace, monospace; }
pre { padding: .75rem; border-radius: 6px; background: var(--well); color: var(--text); white-space: pre-wrap; }
:focus-visible { outline: 2px solid var(--accent); outline-offset: 2px; }

.skip { position: absolute; top: -4rem; padding: .5rem 1rem; background: var(--panel); }
.skip:focus { top: 0; }
.top { display: flex; flex-wrap: wrap; align-items: center; gap: .25rem 1.5rem; padding: .5rem 1rem; border-bottom: 1px solid var(--line); background: var(--panel); }
.top nav { display: flex; flex: 1; gap: .25rem; white-space: nowrap; }
.top nav a { padding: .4rem .7rem; border-radius: 6px; color: var(--muted); text-decoration: none; }
.top nav a:hover, .top nav a[aria-current] { background: var(--well); color: var(--text); }
.brand { display: flex; align-items: center; gap: .45rem; color: var(--text); font-size: 1.1rem; font-weight: 700; text-decoration: none; }

.muted, .id, dt { color: var(--muted); }
.small { font-size: .82rem; }
.row { display: flex; flex-wrap: wrap; align-items: center; gap: .6rem; }
.tight { gap: .3rem; }
.grow { flex: 1 1 12rem; }
.stack { display: grid; grid-template-columns: minmax(0, 1fr); align-content: start; gap: .85rem; }
.stack > * { margin-block: 0; }
.reading { max-width: 68rem; margin: 0 auto; }
.narrow { max-width: 28rem; margin: 8vh auto 0; }
.panel { padding: 1rem; border: 1px solid var(--line); border-radius: 10px; background: var(--panel); }
.empty { padding: 3rem 1rem; border: 1px dashed var(--line); border-radius: 10px; color: var(--muted); text-align: center; }
.prose { white-space: pre-wrap; unicode-bidi: plaintext; }
.good { --tone: var(--good); }
.warn { --tone: var(--warn); }
.bad { --tone: var(--bad); }
.plain { --tone: var(--muted); }
.badge, .notice { background: color-mix(in srgb, var(--tone) 12%, var(--panel)); color: var(--tone); }
.badge { display: inline-block; padding: .05rem .5rem; border-radius: 10px; font-size: .76rem; font-weight: 600; }
.notice { margin-block: .75rem; padding: .6rem .9rem; border-left: 3px solid var(--tone); border-radius: 6px; }

label { display: grid; gap: .15rem; font-size: .85rem; font-weight: 600; }
.choice { display: flex; align-items: baseline; gap: .5rem; padding: .2rem 0; font-size: inherit; font-weight: 400; }
fieldset { margin: 0; border: 1px solid var(--line); border-radius: 8px; }
input:not([type=radio]), select, button, .button { min-height: 2.4rem; max-width: 100%; padding: .4rem .75rem; border: 1px solid var(--line); border-radius: 7px; background: var(--panel); color: var(--text); font: 400 .95rem/1.5 system-ui, sans-serif; }
select { width: 100%; max-width: 14rem; }
button, .button { display: inline-block; font-weight: 600; text-decoration: none; cursor: pointer; }
button:hover, .button:hover { border-color: var(--muted); }
button.primary { border-color: var(--accent); background: var(--accent); color: var(--panel); }
button.danger { border-color: var(--bad); color: var(--bad); }
button.quiet { border-color: transparent; color: var(--muted); font-weight: 400; }
.filters, .filters form { align-items: end; }
form.filters { margin-bottom: 1rem; }

.board { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(17rem, 100%), 1fr)); gap: .75rem; }
.column { padding: .65rem; border-radius: 10px; background: var(--well); }
.column h2 { padding-left: .2rem; font-size: .78rem; letter-spacing: .06em; }
.column ul { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(15rem, 100%), 1fr)); gap: .5rem; }
.alone { grid-column: 1 / -1; }
.vacant h2 { margin: 0; color: var(--muted); }
.card { position: relative; display: grid; align-content: start; gap: .25rem; padding: .6rem .7rem; border: 1px solid var(--line); border-radius: 8px; background: var(--panel); }
.card:hover { border-color: var(--accent); }
.card > a { color: var(--text); font-weight: 600; line-height: 1.3; text-decoration: none; }
.card > a::after { position: absolute; inset: 0; content: ""; }

.split { display: grid; grid-template-columns: minmax(0, 1fr); gap: 1.5rem; margin-top: 1.25rem; }
dl { display: grid; grid-template-columns: max-content minmax(0, 1fr); gap: .3rem 1rem; }
dd { margin: 0; }
.findings li { margin: .4rem 0; font-size: .9rem; }
.listing li { padding: .5rem 0; }
.listing li + li { border-top: 1px solid var(--line); }
.timeline li { position: relative; margin-left: .35rem; padding: 0 0 1rem 1.15rem; border-left: 2px solid var(--line); }
.timeline li:last-child { border-color: transparent; }
.timeline li::before { position: absolute; top: .4rem; left: -6px; width: 10px; height: 10px; border-radius: 50%; background: var(--muted); content: ""; }
.timeline .thought::before { background: var(--accent); }
.timeline .prose { margin: .35rem 0 0; padding: .6rem .8rem; border: 1px solid var(--line); border-radius: 8px; background: var(--panel); }

@media (min-width: 52rem) {
  .split { grid-template-columns: minmax(0, 1fr) 22rem; }
  .split aside { order: 2; }
}
@media (max-width: 40rem) {
  .top { justify-content: space-between; }
  .top nav { flex-basis: 100%; order: 2; }
}
`;
