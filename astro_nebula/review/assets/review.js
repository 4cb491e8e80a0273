// The list, its filters and the keys. Only the rows in sight exist, however long the list is.

const ROW_HEIGHT = 30; // As in review.css.
const data = JSON.parse($("data").textContent);
const columns = Object.entries(data.columns);
const all = data.columns.id.map((_, i) => Object.fromEntries(columns.map(([name, values]) => [name, values[i]])));
const byId = new Map(all.map((object) => [object.id, object]));
const verdicts = new Verdicts(data, draw);
const filters = $("filters").elements;
let shown = [];
let place = 0;

function applyFilters() {
  const current = shown[place];
  const text = filters.text.value.trim().toLowerCase();
  const [status, kind, verdict] = [filters.status, filters.kind, filters.verdict].map((f) => f.value);
  const [score, smallest] = [+filters.score.value, +filters.smallest.value];
  const largest = +filters.largest.value || Infinity;
  shown = all.filter((o) =>
    o.score >= score && o.diameter >= smallest && o.diameter <= largest
    && (!status || o.match_status === status)
    && (!kind || o.kind === kind)
    && (verdict === "any" || verdicts.of(o.id) === verdict)
    && (!text || `${o.id}\n${o.match_name}\n${o.frame}`.toLowerCase().includes(text)));
  const sign = filters.sort.value[0] === "-" ? -1 : 1, key = filters.sort.value.slice(1);
  shown.sort((a, b) => sign * ((a[key] > b[key]) - (a[key] < b[key])));
  $("rows").style.height = `${shown.length * ROW_HEIGHT}px`;
  return shown.indexOf(current);
}

function select(index) {
  place = Math.max(0, Math.min(index, shown.length - 1));
  const list = $("list"), top = place * ROW_HEIGHT;
  // Keep a few of the coming rows in sight.
  list.scrollTop = Math.min(Math.max(list.scrollTop, top + 4 * ROW_HEIGHT - list.clientHeight), top);
  for (const next of shown.slice(place + 1, place + 4)) new Image().src = next.view.picture;
  draw();
}

function draw() {
  const object = shown[place], counts = new Map();
  for (const { id } of all) {
    const verdict = verdicts.of(id);
    counts.set(verdict, (counts.get(verdict) ?? 0) + 1);
  }
  const done = all.length - (counts.get("") ?? 0), count = (n) => n.toLocaleString("en");
  Object.assign($("progress"), { max: all.length || 1, value: done });
  $("tally").textContent = `${count(done)} of ${count(all.length)} reviewed`;
  const unexported = verdicts.unexported;
  $("unsaved").textContent = !verdicts.storageWorks
    ? "This browser cannot keep your verdicts. Export them before you leave."
    : unexported ? `${count(unexported)} not yet exported` : "";
  $("shown").textContent = `${count(shown.length)} shown`;
  $("undo").disabled = !verdicts.canUndo;
  $("object").hidden = !object;
  $("empty").hidden = Boolean(object);
  $("empty").textContent = all.length ? "No object passes these filters." : "The survey found nothing.";
  if (object) {
    showObject(object);
    $("place").textContent = `${count(place + 1)} of ${count(shown.length)}`;
    for (const button of $("verdicts").children) {
      button.setAttribute("aria-pressed", button.value === verdicts.of(object.id));
      button.querySelector("small").textContent = `${count(counts.get(button.value) ?? 0)} so far`;
    }
  }
  drawRows();
}

function drawRows() {
  const first = Math.max(0, Math.floor($("list").scrollTop / ROW_HEIGHT) - 5);
  const visible = shown.slice(first, first + Math.ceil($("list").clientHeight / ROW_HEIGHT) + 10);
  $("rows").replaceChildren(...visible.map((object, i) => {
    const row = element("div", "", "row"), verdict = verdicts.of(object.id);
    row.append(
      element("span", object.match_name || object.id, object.match_name && "known"),
      element("span", object.score.toFixed(2)),
      element("span", angle(object.diameter)),
      element("span", verdict),
    );
    row.style.top = `${(first + i) * ROW_HEIGHT}px`;
    row.dataset.verdict = verdict;
    row.setAttribute("role", "option");
    row.setAttribute("aria-selected", first + i === place);
    row.onclick = () => select(first + i);
    return row;
  }));
}

function say(text, isError = false) {
  Object.assign($("message"), { textContent: text, className: isError ? "error" : "" });
}

// A judged object stays in the list until the filters change, so that one can step back to it.
function judge(verdict) {
  const object = shown[place];
  if (!object) return;
  verdicts.change([[object.id, verdict]]);
  say(`${object.id}: ${verdict || "cleared"}`);
  select(verdict ? place + 1 : place);
}

function undo() {
  const ids = verdicts.undo();
  if (!ids.length) return;
  say(`Undid ${ids.length > 1 ? `${ids.length} verdicts` : ids[0]}`);
  const index = ids.length > 1 ? -1 : shown.indexOf(byId.get(ids[0]));
  select(index < 0 ? place : index);
}

function toggleOutline() {
  $("outline").setAttribute("aria-pressed", !$("panels").classList.toggle("plain"));
}

function exportCsv() {
  const href = URL.createObjectURL(new Blob([verdicts.export(byId)], { type: "text/csv" }));
  Object.assign(element("a"), { href, download: "verdicts.csv" }).click();
  say("Merge the file with: astro-nebula review OUT --verdicts verdicts.csv");
  draw();
}

async function importCsv() {
  const [file] = $("file").files;
  if (!file) return;
  try {
    say(verdicts.import(await file.text(), file.lastModified, byId));
  } catch (error) {
    say(`Nothing was imported from ${file.name}. ${error.message}`, true);
  }
  $("file").value = "";
  select(applyFilters());
}

const keys = new Map([
  ...data.categories.map((category, i) => [String(i + 1), () => judge(category)]),
  ["0", () => judge("")],
  ["u", undo],
  ["o", toggleOutline],
  ...["arrowdown", "arrowright", "j"].map((key) => [key, () => select(place + 1)]),
  ...["arrowup", "arrowleft", "k"].map((key) => [key, () => select(place - 1)]),
  ["home", () => select(0)],
  ["end", () => select(Infinity)],
]);

addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase(), modified = event.ctrlKey || event.metaKey || event.altKey;
  if (event.target.matches("input")) {
    if (key === "enter" || key === "escape") event.target.blur();
    return;
  }
  if (event.target.matches("select") && !/^\d$/.test(key)) return;
  const action = modified ? key === "z" && !event.shiftKey && undo : keys.get(key);
  // A key that is held down must not judge objects that no one has seen.
  if (!action || (event.repeat && /^\d$/.test(key))) return;
  event.preventDefault();
  if (event.target.matches("select")) event.target.blur();
  action();
});
addEventListener("beforeunload", (event) => {
  if (!verdicts.storageWorks && verdicts.unexported) event.preventDefault();
});
addEventListener("resize", drawRows);
$("list").onscroll = drawRows;
$("filters").onsubmit = (event) => event.preventDefault();
$("filters").oninput = () => { applyFilters(); select(0); };
for (const button of $("verdicts").children) button.onclick = () => judge(button.value);
$("clear").onclick = () => judge("");
$("undo").onclick = undo;
$("outline").onclick = toggleOutline;
$("export").onclick = exportCsv;
$("import").onclick = () => $("file").click();
$("file").onchange = importCsv;

for (const [menu, values] of [
  [filters.status, [...new Set(data.columns.match_status)].sort()],
  [filters.kind, [...new Set(data.columns.kind)].sort()],
  [filters.verdict, data.categories],
]) menu.append(...values.map((value) => new Option(value)));
applyFilters();
select(shown.findIndex((object) => !verdicts.of(object.id))); // Where the last sitting stopped.
