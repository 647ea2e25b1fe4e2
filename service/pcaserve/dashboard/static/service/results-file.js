// The scores and causes of every row, as the service's CSV. It stays a Blob and only the row that
// is asked for is parsed: as objects, the causes of 100,000 rows would take some 100 MB.

const NEWLINE = 10;
const QUOTE = 34;
const CELL = /(?:"((?:[^"]|"")*)"|([^,\n]*))[,\n]/gy;

/** Gives a function from a row's position to its causes, as the JSON reply has them. */
export async function causesIn(blob, columns) {
  const starts = await lineStarts(blob);
  const cellsOf = async (line) =>
    parseLine(await blob.slice(starts[line], starts[line + 1]).text());
  const header = await cellsOf(0);
  // The service puts an apostrophe before a name that a spreadsheet would run as a formula.
  const restore = (cell) =>
    !columns ? Number(cell) : columns.includes(cell) ? cell : cell.slice(1);

  return async (row) => {
    const cells = await cellsOf(row + 1);
    const causes = [];
    for (let rank = 1; ; rank++) {
      const [column, share, observed, expected] = ["column", "share", "observed", "expected"].map(
        (key) => cells[header.lastIndexOf(`cause${rank}.${key}`)],
      );
      if (!share) return causes;
      causes.push({
        column: restore(column),
        share: +share,
        observed: observed ? +observed : null,
        expected: +expected,
      });
    }
  };
}

async function lineStarts(blob) {
  const starts = [0];
  const chunks = blob.stream().getReader();
  let offset = 0;
  let quoted = false;
  for (let chunk; (chunk = (await chunks.read()).value); offset += chunk.length) {
    for (let at = 0; at < chunk.length; at++) {
      if (chunk[at] === QUOTE) quoted = !quoted;
      else if (chunk[at] === NEWLINE && !quoted) starts.push(offset + at + 1);
    }
  }
  return starts;
}

function parseLine(line) {
  return Array.from(
    line.matchAll(CELL),
    ([, quoted, plain]) => plain ?? quoted.replaceAll('""', '"'),
  );
}
