import { requestMachine } from "../../machine/chart.js";
import { html, type Markup } from "./html.js";

const BOX = { width: 88, height: 24 } as const;
const COLUMN_PITCH: number = 132;
const ROW_PITCH: number = 44;
const MARGIN: number = 4;
const ARC_REACH: number = 30;
/** Keeps an arrow apart from the one that comes back. */
const ARROW_SPREAD: number = 4;

interface Place {
  readonly column: number;
  readonly row: number;
}

type Graph = ReadonlyMap<string, readonly string[]>;

/** Draws the request chart: its longest path in the middle, waits on the left, early ends on the right. */
export function diagram(): Markup {
  const { states, initial } = requestMachine.root;
  const graph: Graph = new Map(
    Object.values(states).map(({ key, always = [], transitions }) => {
      const targets = [...always, ...[...transitions.values()].flat()].flatMap(({ target = [] }) => target);
      return [key, [...new Set(targets.map((target) => target.key))]];
    }),
  );
  const places = layOut(graph, longestPath(graph, [initial.target[0]?.key ?? ""]));
  const arrows = [...places].flatMap(([from, start]) =>
    (graph.get(from) ?? []).map(
      (to) => html`<path data-step="${from} ${to}" d="${curve(start, places.get(to) ?? start)}"/>`,
    ),
  );
  const boxes = [...places].map(([state, { column, row }]) => {
    const corner = states[state]?.type === "final" ? BOX.height / 2 : 4;
    return html`<g data-state="${state}" transform="translate(${column * COLUMN_PITCH} ${row * ROW_PITCH})"><rect width="${BOX.width}" height="${BOX.height}" rx="${corner}"/><text x="${BOX.width / 2}" y="16">${state}</text></g>`;
  });
  const width = 2 * COLUMN_PITCH + BOX.width + 2 * MARGIN;
  const height =
    Math.max(...[...places.values()].map(({ row }) => row)) * ROW_PITCH + BOX.height + 2 * MARGIN;
  const heads = ["head", "lit-head"].map(
    (id) =>
      html`<marker id="${id}" viewBox="0 0 8 8" refX="7" refY="4" markerWidth="7" markerHeight="7" markerUnits="userSpaceOnUse" orient="auto"><polygon points="0,0 8,4 0,8"/></marker>`,
  );
  return html`<svg id="diagram" role="img" aria-label="The states of a request" viewBox="${-MARGIN} ${-MARGIN} ${width} ${height}">${heads}${arrows}${boxes}</svg>`;
}

function longestPath(graph: Graph, path: readonly string[]): readonly string[] {
  return (graph.get(path.at(-1) ?? "") ?? [])
    .filter((next) => !path.includes(next))
    .map((next) => longestPath(graph, [...path, next]))
    .reduce((longest, other) => (other.length > longest.length ? other : longest), path);
}

function layOut(graph: Graph, spine: readonly string[]): Map<string, Place> {
  const places = new Map(spine.map((state, row): [string, Place] => [state, { column: 1, row }]));
  for (const [state, targets] of graph) {
    if (places.has(state)) continue;
    const sources = spine.flatMap((from, row) => (graph.get(from)?.includes(state) ? [row] : []));
    const column = targets.length === 0 ? 2 : 0;
    let row = Math.round(sources.reduce((sum, each) => sum + each, 0) / Math.max(1, sources.length));
    while ([...places.values()].some((place) => place.column === column && place.row === row)) row += 1;
    places.set(state, { column, row });
  }
  return places;
}

/** Every arrow keeps to the gaps between the boxes. */
function curve(from: Place, to: Place): string {
  const [left, top, toTop] = [from.column * COLUMN_PITCH, from.row * ROW_PITCH, to.row * ROW_PITCH];
  const direction = Math.sign(to.column - from.column);
  if (direction === 0 && to.row === from.row + 1)
    return `M${left + BOX.width / 2} ${top + BOX.height}V${toTop}`;
  const middle = BOX.height / 2 + direction * ARROW_SPREAD;
  const [startY, endY] = [top + middle, toTop + middle];
  const startX = left + (direction > 0 ? BOX.width : 0);
  const endX = to.column * COLUMN_PITCH + (direction < 0 ? BOX.width : 0);
  const bendX = direction === 0 ? left - ARC_REACH : (startX + endX) / 2;
  return `M${startX} ${startY}C${bendX} ${startY} ${bendX} ${endY} ${endX} ${endY}`;
}
