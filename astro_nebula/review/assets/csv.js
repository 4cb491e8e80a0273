// Write and read CSV as spreadsheets do.

function toCsv(rows) {
  const cell = (value) => {
    if (typeof value === "number") return value;
    // A spreadsheet would run text that starts like a formula.
    const text = /^[=+\-@\t\r]/.test(value) ? `'${value}` : value;
    return `"${text.replaceAll('"', '""')}"`;
  };
  return `\ufeff${rows.map((row) => row.map(cell).join(",")).join("\r\n")}\r\n`;
}

function splitCsv(text, separator) {
  const cell = `(?:"((?:[^"]|"")*)"|([^${separator}\\r\\n]*))(${separator}|\\r\\n?|\\n|$)`;
  const rows = [[]];
  for (const [, quoted, bare, end] of text.matchAll(new RegExp(cell, "g"))) {
    rows.at(-1).push((quoted?.replaceAll('""', '"') ?? bare).trim());
    if (end !== separator) rows.push([]);
  }
  return rows;
}

// Return the rows below the first that holds all of `required`, as maps from lower-case names.
function fromCsv(text, required) {
  for (const separator of [",", ";", "\t"]) {
    const rows = splitCsv(text, separator);
    const lower = (row) => row.map((name) => name.toLowerCase());
    const top = rows.findIndex((row) => required.every((name) => lower(row).includes(name)));
    if (top < 0) continue;
    const names = lower(rows[top]);
    return rows.slice(top + 1).map((row) => new Map(names.map((name, i) => [name, row[i] ?? ""])));
  }
  throw new Error(`It needs the columns ${required.join(" and ")}.`);
}
