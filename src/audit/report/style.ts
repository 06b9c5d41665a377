export const STYLE: string = `
:root { color-scheme: light dark; --page: #f4f5f7; --card: #fff; --ink: #1c2430; --quiet: #5f6b7a; --line: #dde1e7;
  --accent: #2257c9; --tint: #e8effd; --allow: #1a7f4b; --ask: #a86400; --deny: #c62f3b; --waived: #8440c4; }
@media (prefers-color-scheme: dark) {
  :root { --page: #11151b; --card: #1a2029; --ink: #e4e8ee; --quiet: #98a3b3; --line: #333c49;
    --accent: #7ea8ff; --tint: #223352; --allow: #52c78a; --ask: #e6ac4a; --deny: #ff7d87; --waived: #c596f5; }
}
* { box-sizing: border-box; }
body { margin: 0 auto; padding: 20px; max-width: 1500px; background: var(--page); color: var(--ink); font: 13px/1.45 system-ui, sans-serif; }
h1 { margin: 0; font-size: 22px; }
h2 { margin: 0 0 10px; font-size: 14px; }
p { margin: 4px 0; overflow-wrap: anywhere; }
code { font: 12px/1.45 ui-monospace, monospace; white-space: pre-wrap; overflow-wrap: anywhere; unicode-bidi: isolate; }
main { display: grid; grid-template-columns: minmax(0, 1fr) 390px; gap: 14px; margin-top: 14px; align-items: start; }
main > div { display: grid; grid-template-columns: minmax(0, 1fr); gap: 14px; }
section { padding: 14px; overflow: auto; background: var(--card); border: 1px solid var(--line); border-radius: 8px; }
.summary { align-self: stretch; }
#detail { position: sticky; top: 14px; max-height: calc(100vh - 28px); }
@media (max-width: 1000px) { main { grid-template-columns: minmax(0, 1fr); } #detail { position: static; max-height: none; } }
.quiet, th, small { color: var(--quiet); }
.allow { color: var(--allow); } .ask { color: var(--ask); } .deny { color: var(--deny); }
.waived { color: var(--waived); } .undo { color: var(--accent); } .undecided { color: var(--quiet); }
h2 span { margin-left: 12px; font-size: 12px; font-weight: normal; }
small { display: block; font-size: 11px; }
table { width: 100%; border-collapse: collapse; }
th, td { padding: 5px 10px 5px 4px; border-bottom: 1px solid var(--line); text-align: left; vertical-align: top; }
th { font-size: 12px; font-weight: normal; white-space: nowrap; }
td { max-width: 170px; overflow-wrap: break-word; }
td:first-child, td:nth-child(2) small { white-space: nowrap; }
td:has(code) { width: 36%; max-width: none; }
#counts :is(th, td) { vertical-align: baseline; }
#counts td, #counts thead th { padding-right: 0; text-align: right; }
#counts td { font-size: 15px; font-weight: bold; font-variant-numeric: tabular-nums; }
#counts td.quiet { font-weight: normal; }
summary, dt { color: var(--quiet); font-size: 11px; }
dl { display: grid; grid-template-columns: max-content minmax(0, 1fr); gap: 0 8px; margin: 2px 0; align-items: baseline; }
dd { margin: 0; font: 11px/1.45 ui-monospace, monospace; white-space: pre-wrap; overflow-wrap: anywhere; unicode-bidi: isolate; }
[data-id] { cursor: pointer; }
tr[data-id]:hover, tr.selected { background: var(--tint); }
#filters { display: flex; flex-wrap: wrap; gap: 8px; align-items: center; margin-bottom: 8px; }
input, select { padding: 5px 8px; border: 1px solid var(--line); border-radius: 6px; background: var(--card); color: inherit; font: inherit; }
input { flex: 1; }
#timeline { display: grid; grid-template-columns: fit-content(160px) minmax(0, 1fr); gap: 6px 12px; align-items: center; }
#timeline svg { width: 100%; height: 28px; background: var(--page); border-radius: 3px; }
#timeline rect { fill: currentColor; stroke: var(--card); vector-effect: non-scaling-stroke; }
#timeline rect.selected { stroke: var(--ink); stroke-width: 3; }
.lane { overflow: hidden; text-overflow: ellipsis; white-space: nowrap; }
.axis { display: flex; justify-content: space-between; font-size: 11px; }
#diagram { display: block; max-width: 420px; margin: 10px auto; }
#diagram path { fill: none; stroke: var(--line); stroke-width: 1.5; marker-end: url(#head); }
#diagram path.lit { stroke: var(--accent); stroke-width: 2; marker-end: url(#lit-head); }
#head { fill: var(--line); } #lit-head { fill: var(--accent); }
#diagram rect { fill: var(--card); stroke: var(--line); }
#diagram text { fill: var(--quiet); font-size: 12px; text-anchor: middle; }
#diagram .lit rect { fill: var(--tint); stroke: var(--accent); }
#diagram .lit text { fill: var(--ink); }
`;
