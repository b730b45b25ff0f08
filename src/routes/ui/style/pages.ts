/** The inbox, the board, the task's page, timelines, transcripts and Markdown. */
export const PAGE_STYLE = `
.tiles { display: grid; grid-template-columns: repeat(4, minmax(0, 1fr)); gap: .6rem; }
.tiles a { padding: .7rem 1rem; color: var(--muted); text-decoration: none; }
.tiles a:hover { border-color: var(--accent); }
.tiles strong { display: block; color: var(--tone); font-size: 1.75rem; line-height: 1.2; }
.stack > section:has(> .rows) { margin-top: .6rem; }

.card { position: relative; display: grid; grid-template-columns: minmax(0, 1fr); align-content: start; gap: .3rem; padding: .55rem .6rem; border: 1px solid var(--line); border-radius: 8px; background: var(--panel); }
.card:hover { border-color: var(--accent); }
.card.damaged { border-color: var(--bad); }
.card a { display: -webkit-box; overflow: hidden; color: var(--text); font-weight: 600; line-height: 1.3; text-decoration: none; -webkit-box-orient: vertical; -webkit-line-clamp: 4; }
.card a::after { position: absolute; inset: 0; content: ""; }
.origin { display: flex; gap: .5rem; align-items: baseline; color: var(--muted); font-size: .78rem; }
.card .origin > * { overflow: hidden; text-overflow: ellipsis; white-space: nowrap; }
.card .id { flex: none; max-width: 60%; font-size: .75rem; }
.notes { color: var(--muted); font-size: .78rem; }
.rows { overflow: hidden; border: 1px solid var(--line); border-radius: 10px; }
.rows .card { grid-template-columns: minmax(0, 1fr) fit-content(45%); align-items: center; gap: .3rem 1rem; padding: .6rem 1rem; border: 0; border-radius: 0; }
.rows .card + .card { border-top: 1px solid var(--line); }
.rows .card:hover { background: color-mix(in srgb, var(--accent) 6%, var(--panel)); }
.rows .row { justify-content: end; }
.rows q { display: block; color: var(--text); font-size: .9rem; }

.board { display: grid; grid-template-columns: repeat(6, minmax(0, 1fr)); align-items: start; gap: .5rem; }
.column { padding: .45rem; border-radius: 10px; background: var(--well); }
.column h2 { margin: .2rem .3rem .5rem; font-size: .78rem; letter-spacing: .06em; }
.column ul { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(15rem, 100%), 1fr)); gap: .4rem; }
.column .card a { font-size: .88rem; }
.column .pager { margin: .5rem 0 0; }
.column:not(.alone) .button { flex: 1; font-size: .85rem; text-align: center; }
.alone { grid-column: 1 / -1; }
.vacant h2 { margin-bottom: .2rem; color: var(--muted); }

.split { display: grid; grid-template-columns: minmax(0, 1fr); gap: 1rem 1.75rem; margin-top: 1rem; }
.review, .question { border-color: var(--accent); }
.question .prose { padding: 0; border: 0; }
.prose { margin: 0; padding: .6rem .8rem; border: 1px solid var(--line); border-radius: 8px; background: var(--panel); }
.source { margin-top: .35rem; }
.source summary { color: var(--muted); font-size: .76rem; }
.markdown { overflow-x: auto; }
.markdown > :first-child { margin-top: 0; }
.markdown > :last-child { margin-bottom: 0; }
.markdown :is(p, li, h4, h5) { unicode-bidi: plaintext; }
.markdown :is(h4, h5) { margin: .7rem 0 .3rem; font-size: .95rem; }
.markdown :is(ul, ol) { margin: .4rem 0; padding-left: 1.6rem; list-style: revert; }
.markdown :not(pre) > code { padding: .1rem .3rem; border-radius: 4px; background: var(--well); white-space: pre-wrap; }
.markdown blockquote { margin: .5rem 0; padding-left: .8rem; border-left: 3px solid var(--line); color: var(--muted); }
.markdown table { margin: .5rem 0; border-collapse: collapse; font-size: .9rem; overflow-wrap: normal; }
.markdown :is(th, td) { padding: .25rem .6rem; border: 1px solid var(--line); text-align: left; }
.markdown .align-right { text-align: right; }
.markdown .align-center { text-align: center; }

.timeline > li { position: relative; margin-left: .35rem; padding: 0 0 .9rem 1.15rem; border-left: 2px solid var(--line); scroll-margin-top: 30vh; }
.timeline > li:last-child { border-color: transparent; }
.timeline > li::before { position: absolute; top: .4rem; left: -6px; width: 10px; height: 10px; border-radius: 50%; background: var(--muted); content: ""; }
.timeline > li:target { border-radius: 0 8px 8px 0; background: color-mix(in srgb, var(--accent) 10%, transparent); }
.timeline > .thought::before { background: var(--info); }
.timeline > .damaged::before { background: var(--bad); }
.timeline .prose { margin-top: .35rem; }
.timeline .small a.muted { text-decoration: none; }
.timeline a.id { color: var(--accent); }
.replaced .prose { border-style: dashed; background: none; color: var(--muted); }
.damaged .prose { border-color: var(--bad); }

.events > :not(.tool) { margin: .7rem 0; }
.events .prompt .prose { border-color: var(--accent); }
.events .tool summary { overflow: hidden; width: auto; padding: .25rem .3rem; border-radius: 6px; color: var(--text); font-size: .82rem; text-overflow: ellipsis; white-space: nowrap; }
.events .tool summary:hover { background: var(--well); }
.events .failed summary { background: color-mix(in srgb, var(--bad) 8%, transparent); }
.events pre { overflow-y: auto; max-height: 30rem; }

@media (min-width: 52rem) {
  .split { grid-template: auto 1fr / minmax(0, 1fr) 22rem; }
  .split aside { grid-area: 1 / 2 / span 2; }
  .lead-in:empty ~ #timeline { grid-row: 1 / span 2; }
}
@media (max-width: 62rem) {
  .board:not(:has(.alone)) { display: flex; overflow-x: auto; scroll-snap-type: x proximity; }
  .column:not(.alone) { flex: 0 0 min(17rem, 80%); scroll-snap-align: start; }
  .column.vacant:not(.alone) { flex-basis: auto; white-space: nowrap; }
}
@media (max-width: 40rem) {
  .tiles { grid-template-columns: repeat(2, minmax(0, 1fr)); }
  .rows .card { grid-template-columns: minmax(0, 1fr); }
  .rows .row { justify-content: start; }
  .heading .tabs { flex-basis: 100%; order: 2; }
}
`;
