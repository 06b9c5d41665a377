import { timeOf } from "../time.js";
import type { RequestRow } from "./gather.js";
import { html, type Markup } from "./html.js";

const MAX_LANES: number = 24;
const WIDTH: number = 1000;
const THINNEST: number = 5;

/** One lane for each of the busiest owners, and one for the rest. A bar lasts from a decision to its outcome. */
export function timeline(rows: readonly RequestRow[]): Markup {
  if (rows.length === 0) return html`<p class="quiet">No requests.</p>`;
  const startMs = Math.min(...rows.map(({ atMs }) => atMs));
  const endMs = Math.max(...rows.map((row) => row.endMs));
  const scale = (WIDTH - THINNEST) / Math.max(1, endMs - startMs);
  const bar = (row: RequestRow): Markup => {
    const [x, width] = [(row.atMs - startMs) * scale, Math.max(THINNEST, (row.endMs - row.atMs) * scale)];
    const isUndo = row.mode === "undo";
    return html`<rect class="${row.waived ? "waived" : isUndo && row.decision === "allow" ? "undo" : row.decision}" data-id="${row.id}" x="${x.toFixed(1)}" width="${width.toFixed(1)}" height="10"><title>${timeOf(row)} ${isUndo ? `${row.command}: ${row.outcome}` : row.decision}</title></rect>`;
  };
  // Short bars are drawn last, where long ones cannot cover them.
  const longestFirst = (left: RequestRow, right: RequestRow): number =>
    right.endMs - right.atMs - (left.endMs - left.atMs);
  const lanes = lanesOf(rows).map(
    ({ name, workspace, members }) =>
      html`<span class="lane" title="${name} in ${workspace}">${name}</span><svg viewBox="0 0 ${WIDTH} 10" preserveAspectRatio="none">${members.sort(longestFirst).map(bar)}</svg>`,
  );
  return html`<div id="timeline">${lanes}<span></span><div class="axis quiet"><span>${timeOf({ atMs: startMs })}</span><span>${timeOf({ atMs: endMs })}</span></div></div>`;
}

interface Lane {
  readonly name: string;
  readonly workspace: string;
  readonly members: RequestRow[];
}

function lanesOf(rows: readonly RequestRow[]): Lane[] {
  const byOwner = new Map<string, Lane>();
  for (const row of rows) {
    const key = `${row.gate}\0${row.workspace}\0${row.owner}`;
    const name = row.gate === undefined ? row.owner : `${row.gate}: ${row.owner}`;
    const lane = byOwner.get(key) ?? { name, workspace: row.workspace, members: [] };
    byOwner.set(key, lane);
    lane.members.push(row);
  }
  const lanes = [...byOwner.values()].sort((left, right) => right.members.length - left.members.length);
  const rest = lanes.splice(MAX_LANES);
  if (rest.length === 0) return lanes;
  return [
    ...lanes,
    {
      name: `(${rest.length} more)`,
      workspace: "any workspace",
      members: rest.flatMap(({ members }) => members),
    },
  ];
}
