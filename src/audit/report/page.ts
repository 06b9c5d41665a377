import { createHash } from "node:crypto";
import { FILTER_FIELDS } from "../options.js";
import { CHOICES } from "../record.js";
import { timeOf } from "../time.js";
import type { LogFilter, ReportCounts } from "../types.js";
import { diagram } from "./diagram.js";
import type { Gathered, RequestRow } from "./gather.js";
import { html, Markup } from "./html.js";
import { SCRIPT } from "./script.js";
import { STYLE } from "./style.js";
import { timeline } from "./timeline.js";

const DECISIONS = [...CHOICES.decision, "undecided"] as const;

type Scope = LogFilter & { readonly gate?: string | undefined };

export function page(gathered: Gathered, filter: Scope): string {
  const { rows, waivedRows, counts, requests, waived, undos, incomplete = [] } = gathered;
  const policy = `default-src 'none'; script-src ${hashOf(SCRIPT)}; style-src ${hashOf(STYLE)}; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'`;
  const legend = [...DECISIONS, "waived", "undo"].map(
    (name) => html`<span class="${name}">&#9632; ${name}</span>`,
  );
  return html`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Sallyport audit report</title>
<style>${new Markup(STYLE)}</style>
<h1>Sallyport audit report</h1>
<p class="quiet" id="scope">Requests: ${requests}. ${scopeOf(filter)}Times are UTC. ${boundOf(rows, requests)}</p>${incomplete.length === 0 ? "" : html`<p class="deny" id="incomplete">Records that cannot be read are left out, of these gates: ${incomplete.join(", ")}.</p>`}
<main>
<section class="summary"><h2>Timeline by owner${legend}</h2>${timeline(rows)}</section>
<section class="summary"><h2>By mode and decision</h2>${countsTable(counts)}${undos === 0 ? "" : html`<p class="quiet" id="undos">Undos, which run no command: ${undos}.</p>`}</section>
<div>
<section id="waived"><h2>Waived entries: ${waived}</h2>
${waived === 0 ? html`<p class="quiet">No command here ran on the host as the caller.</p>` : html`<p class="quiet">These ran on the host as the caller, with nothing to confine them. ${boundOf(waivedRows, waived)}</p>${table(waivedRows)}`}
</section>
<section id="requests"><h2>Requests</h2>
<div id="filters"><input id="search" type="search" aria-label="Search" placeholder="Search owners, commands, files, hosts, rules and outcomes">${choice("mode", [...CHOICES.mode, "undo"])}${choice("decision", DECISIONS)}<output id="shown" class="quiet"></output></div>
${table(rows)}
</section>
</div>
<section id="detail"><h2>Path of the selected request</h2>
<p><code id="command"></code></p>${diagram()}<p id="path" class="quiet"></p><small id="request-id"></small>
</section>
</main>
<script>${new Markup(SCRIPT)}</script>
</html>
`.source;
}

function countsTable(counts: ReportCounts): Markup {
  const cell = (decision: string, count: number): Markup =>
    html`<td class="${count === 0 ? "quiet" : decision}">${count}</td>`;
  const lines = CHOICES.mode.map(
    (mode) =>
      html`<tr><th>${mode}</th>${DECISIONS.map((decision) => cell(decision, counts[mode][decision]))}</tr>`,
  );
  const totals = DECISIONS.map((decision) =>
    cell(
      decision,
      CHOICES.mode.reduce((sum, mode) => sum + counts[mode][decision], 0),
    ),
  );
  return html`<table id="counts"><thead><tr><th></th>${DECISIONS.map((name) => html`<th>${name}</th>`)}</tr></thead><tbody>${lines}<tr><th>all</th>${totals}</tr></tbody></table>`;
}

function table(rows: readonly RequestRow[]): Markup {
  const heads = ["Time", "Owner", "Command", "Decision", "Outcome"].map((name) => html`<th>${name}</th>`);
  return html`<table><thead><tr>${heads}</tr></thead><tbody>${rows.toReversed().map(line)}</tbody></table>`;
}

function line(row: RequestRow): Markup {
  const { id, owner, workspace, command, mode, decision, rule, approval, outcome, path } = row;
  const [day = "", time = ""] = timeOf(row).replace("Z", "").split("T");
  return html`<tr tabindex="0" data-id="${id}" data-mode="${mode}" data-decision="${decision}" data-path="${path.join(" ")}">
<td>${time}<small>${day}</small><small>${id.slice(0, 8)}</small></td><td title="${workspace}">${owner}${row.gate === undefined ? "" : html`<small class="gate">gate ${row.gate}</small>`}<small>${mode}</small></td><td><code>${command}</code>${[...row.changes, ...row.held, ...(row.network?.lists() ?? [])].map(changeList)}</td>
<td><b class="${decision}">${decision}</b><small>${rule}${approval === null ? "" : `, ${approval}`}</small>${row.answers.map((text) => html`<small class="answer">${text}</small>`)}${unprotectNote(row)}</td><td>${outcome}${undoneNote(row)}</td></tr>`;
}

function changeList({ counts, files }: RequestRow["changes"][number]): Markup {
  return html`<details><summary>${counts}</summary><dl>${files.map(([label, text]) => html`<dt>${label}</dt><dd>${text}</dd>`)}</dl></details>`;
}

function unprotectNote({ unprotect }: RequestRow): Markup {
  return unprotect.length === 0
    ? html``
    : html`<small class="waived">unprotect: ${unprotect.join(", ")}</small>`;
}

function undoneNote({ undoneBy }: RequestRow): Markup {
  if (undoneBy === undefined) return html``;
  // Each undo of an undo reverses the one before it.
  const later = new Set<RequestRow>();
  // Forged records may undo each other in a circle.
  for (
    let next = undoneBy.undo.undoneBy;
    next?.text === "undone" && !later.has(next.undo);
    next = next.undo.undoneBy
  )
    later.add(next.undo);
  const isReversed = later.size % 2 === 1;
  const { undo, text } = undoneBy;
  return html`<small class="undo">${text} by ${undo.id.slice(0, 8)}${isReversed ? ", then redone" : ""}</small>`;
}

function choice(id: string, values: readonly string[]): Markup {
  return html`<select id="${id}" aria-label="${id}"><option value="">Any ${id}</option>${values.map((value) => html`<option>${value}</option>`)}</select>`;
}

function scopeOf(filter: Scope): string {
  const given = (["gate", ...FILTER_FIELDS] as const).flatMap((field) => {
    const value = filter[field];
    return value === undefined ? [] : [`${field} ${value instanceof Date ? value.toISOString() : value}`];
  });
  return given.length === 0 ? "" : `Only ${given.join(", ")}. `;
}

function boundOf({ length }: readonly RequestRow[], total: number): string {
  return length < total ? `Only the newest ${length} are shown, and the counts cover all.` : "";
}

function hashOf(source: string): string {
  return `'sha256-${createHash("sha256").update(source).digest("base64")}'`;
}
