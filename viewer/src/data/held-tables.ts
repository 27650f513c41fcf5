// The tables that a one-file page holds.

import type { Answers } from "./answers";
import { csv, listed } from "./rows";
import { ROWS_PER_PAGE, type Source, type TableRows } from "./types";

async function read(answers: Answers, name: string): Promise<TableRows> {
  const lines: Promise<TableRows>[] = [];
  while (answers.has(`table/${name}.${lines.length}`))
    lines.push(answers.read(`table/${name}.${lines.length}`));
  const parts = await Promise.all(lines);
  if (!parts[0]) throw new Error(`This file has no room for this table. Run: perfloom table ${name} INPUT`);
  return { ...parts[0], rows: parts.flatMap(({ rows }) => rows) };
}

export function heldTables(answers: Answers): Pick<Source, "table" | "tableSizes" | "csv"> {
  let last: { name: string; table: Promise<TableRows> } | undefined;
  const table = (name: string) => {
    if (last?.name !== name) last = { name, table: read(answers, name) };
    return last.table;
  };
  return {
    async table(name, listing = {}, offset = 0) {
      const { columns, all, rows: held } = await table(name);
      const rows = listed(columns, held, listing);
      return {
        columns,
        all,
        held: held.length,
        total: rows.length,
        rows: rows.slice(offset, offset + ROWS_PER_PAGE),
      };
    },
    tableSizes: () => answers.read("table-sizes"),
    async csv(name, listing) {
      const { columns, rows } = await table(name);
      return csv(columns, listed(columns, rows, listing));
    },
  };
}
