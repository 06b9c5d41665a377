/** Runs in the page. It only hides rows, sets classes and copies text, so no record can become markup. */
export const SCRIPT: string = `
const all = (selector) => [...document.querySelectorAll(selector)];
const one = (id) => document.getElementById(id);
const rows = all("#requests tbody tr");
const texts = rows.map((row) => [row.dataset.id, ...[...row.cells].map((cell) => cell.textContent)].join("\\n").toLowerCase());

function filter() {
  const [text, mode, decision] = ["search", "mode", "decision"].map((id) => one(id).value.toLowerCase());
  rows.forEach((row, at) => {
    const isChosen = (!mode || row.dataset.mode === mode) && (!decision || row.dataset.decision === decision);
    row.hidden = !isChosen || !texts[at].includes(text);
  });
  one("shown").textContent = rows.filter((row) => !row.hidden).length + " of " + rows.length;
}

function select(id) {
  const row = all("tr[data-id]").find((each) => each.dataset.id === id);
  if (!row) return;
  for (const each of all("[data-id]")) each.classList.toggle("selected", each.dataset.id === id);
  const path = row.dataset.path.split(" ");
  const steps = path.slice(1).map((state, at) => path[at] + " " + state);
  for (const box of all("[data-state]")) box.classList.toggle("lit", path.includes(box.dataset.state));
  for (const arrow of all("[data-step]")) arrow.classList.toggle("lit", steps.includes(arrow.dataset.step));
  one("command").textContent = row.querySelector("code").textContent;
  one("path").textContent = path.join(" > ");
  one("request-id").textContent = id;
}

for (const name of ["click", "focusin"]) {
  document.addEventListener(name, ({ target }) => select(target.closest("[data-id]")?.dataset.id));
}
one("filters").addEventListener("input", filter);
filter();
select(rows[0]?.dataset.id);
`;
