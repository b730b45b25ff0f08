/** The figures, charts and tables of the Insights page. */
export const INSIGHTS_STYLE = `
.figures { display: flex; flex-wrap: wrap; gap: .6rem; }
.figures li { display: grid; flex: 1 1 7.5rem; grid-template-rows: 1fr auto auto; padding: .7rem .9rem; }
.figures li:last-child { flex-basis: 14rem; }
.figure { color: var(--text); font-size: 1.45rem; font-weight: 700; line-height: 1.3; text-decoration: none; }
.figure:hover { color: var(--accent); }
.figures .small a { color: inherit; }
.chart { margin: 0; }
.chart svg { display: block; width: 100%; height: 10rem; margin-top: .4rem; border-bottom: 1px solid var(--line); }
.chart a:hover rect { opacity: .75; }
.chart .done { background: var(--accent); fill: var(--accent); }
.chart .cancelled { background: var(--muted); fill: var(--muted); opacity: .5; }
.key { display: inline-block; width: .7em; height: .7em; border-radius: 2px; }
.axis { display: flex; justify-content: space-between; }
.scrolls { overflow-x: auto; }
.numbers { width: 100%; border-collapse: collapse; font-size: .9rem; font-variant-numeric: tabular-nums; overflow-wrap: normal; }
.numbers :is(th, td) { padding: .4rem 0 .4rem 1rem; text-align: right; }
.numbers td { white-space: nowrap; }
.numbers thead th { color: var(--muted); font-size: .8rem; font-weight: 400; }
.numbers tbody tr { border-top: 1px solid var(--line); }
.numbers th:first-child { width: 40%; min-width: 7rem; padding-left: 0; text-align: left; overflow-wrap: anywhere; }
.share { display: block; width: 100%; height: 5px; fill: var(--accent); }
`;
