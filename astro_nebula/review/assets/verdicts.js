// The verdicts: those merged into the survey, overlaid by newer ones that this browser keeps.
// Each has a time, and the newest stands, here as in astro_nebula.survey.verdicts.

// Read ISO 8601, in UTC if it gives no zone. Browsers guess at other spellings, so those are refused.
function readTime(text) {
  const iso = text.replace(" ", "T").replace(/(T[\d:.]+)$/, "$1Z");
  const time = /^\d{4}-\d\d-\d\d(T|$)/.test(iso) ? Date.parse(iso) : NaN;
  if (time) return time;
  throw new Error(`The time “${text}” is not in ISO 8601. Merge the file with astro-nebula review --verdicts.`);
}

class Verdicts {
  #records = new Map(); // id -> {verdict, time}. An empty verdict withdraws an earlier one.
  #local = new Set(); // The ids whose record is newer than the survey's.
  #history = [];
  #exported = 0;

  constructor(data, onChange) {
    this.data = data;
    this.prefix = `nebula${data.format}:${data.uuid}:`;
    this.storageWorks = true;
    for (const [id, verdict, time] of data.verdicts) {
      this.#records.set(id, { verdict, time: Date.parse(time) });
    }
    this.#useStorage(() => {
      for (const key of Object.keys(localStorage)) this.#restore(key, localStorage.getItem(key));
    });
    let redraw;
    addEventListener("storage", (event) => { // Another tab on the same survey.
      if (event.newValue) this.#restore(event.key, event.newValue);
      clearTimeout(redraw); // An import there arrives here as thousands of events.
      redraw = setTimeout(onChange, 50);
    });
  }

  of(id) { return this.#records.get(id)?.verdict ?? ""; }

  get canUndo() { return this.#history.length > 0; }

  get unexported() {
    let count = 0;
    for (const id of this.#local) count += this.#records.get(id).time > this.#exported;
    return count;
  }

  // Apply [id, verdict, time?] changes as one step that can be undone.
  change(changes) {
    if (changes.length) this.#history.push(changes.map(([id]) => [id, this.of(id)]));
    for (const change of changes) this.#set(...change);
  }

  // Return the ids that were restored.
  undo() {
    const step = this.#history.pop() ?? [];
    for (const [id, verdict] of step.reverse()) this.#set(id, verdict);
    return step.map(([id]) => id);
  }

  export(objects) {
    const rows = [["id", "verdict", "time", "ra", "dec", "match_name", "frame", "format"]];
    for (const [id, { verdict, time }] of this.#records) {
      const { ra = "", dec = "", match_name = "", frame = "" } = objects.get(id) ?? {};
      rows.push([id, verdict, new Date(time).toISOString(), ra, dec, match_name, frame, this.data.format]);
      this.#exported = Math.max(this.#exported, time);
    }
    this.#useStorage(() => localStorage.setItem(this.prefix, this.#exported));
    return toCsv(rows);
  }

  // Take in a file's verdicts, all or none, and return a sentence on what was done.
  import(text, saved, objects) {
    const plain = (name) => name.toLowerCase().replace(/[\s_-]/g, "");
    const spellings = new Map(["", ...this.data.categories].map((name) => [plain(name), name]));
    const changes = [];
    let strangers = 0, outdated = 0;
    for (const row of fromCsv(text, ["id", "verdict"]).filter((row) => row.get("id"))) {
      const id = row.get("id"), verdict = spellings.get(plain(row.get("verdict")));
      if (row.get("format") > this.data.format) throw new Error("It is from a newer astro_nebula.");
      if (verdict === undefined) throw new Error(`“${row.get("verdict")}”, on ${id}, is no verdict.`);
      const time = row.get("time") ? readTime(row.get("time")) : saved;
      if (!objects.has(id)) strangers++;
      else if (verdict === this.of(id)) continue;
      else if (time < this.#records.get(id)?.time) outdated++;
      else changes.push([id, verdict, time]);
    }
    this.change(changes.sort((a, b) => a[2] - b[2]));
    return `Imported ${changes.length} verdicts.`
      + (outdated ? ` ${outdated} were older than yours.` : "")
      + (strangers ? ` ${strangers} are for objects that are not on this page.` : "");
  }

  #set(id, verdict, time = Date.now()) {
    // Later than the record that it replaces, even if that came from a faster clock.
    time = Math.max(time, (this.#records.get(id)?.time ?? 0) + 1);
    this.#records.set(id, { verdict, time });
    this.#local.add(id);
    this.#useStorage(() => localStorage.setItem(this.prefix + id, `${time},${verdict}`));
  }

  #restore(key, value) {
    if (!key.startsWith(this.prefix)) return;
    const id = key.slice(this.prefix.length), [time, verdict] = value.split(",");
    if (!id) this.#exported = Number(time);
    else if (Number(time) > (this.#records.get(id)?.time ?? 0)) {
      this.#records.set(id, { verdict, time: Number(time) });
      this.#local.add(id);
    }
  }

  #useStorage(action) {
    try { action(); } catch { this.storageWorks = false; } // It is full, or switched off.
  }
}
