import { Answers } from "./answers";
import { decodeItem, decodeWaits } from "./decode";
import { csv, sorted } from "./rows";
import { breakdown, search } from "./scan";
import {
  ITEMS_PER_LINE,
  NODES_PER_LINE,
  ROWS_PER_PAGE,
  type Scene,
  type Source,
  type TablePage,
} from "./types";

export function embedded(text: string): Source {
  const answers = new Answers(text);
  const scene = answers.read<Scene>("scene");
  return {
    scene: () => scene,
    overview: () => answers.read("overview"),
    async chart(name, part) {
      const line = [`chart/${name}`, ...Object.values(part ?? {})].join(".");
      return answers.has(line) ? answers.read(line) : undefined;
    },
    criticalPath: () => answers.read("path"),
    tiles: (keys) => Promise.all(keys.map((key) => answers.tile(key))),
    item: async (kind, id) =>
      decodeItem(await answers.read(`${kind}/${Math.floor(id / ITEMS_PER_LINE)}`), id),
    waits: async (span, page, start) => decodeWaits(await answers.read(`waits/${span}.${page}`), start),
    search: async (text, deep, skipped) => search(answers, await scene, text, deep, skipped),
    breakdown: async (range, lanes) => breakdown(answers, await scene, range, lanes),
    async table(name, sorting, offset) {
      const { columns, total, rows } = await answers.read<TablePage>(`table/${name}`);
      return {
        columns,
        total,
        held: rows.length,
        rows: sorted(rows, sorting).slice(offset, offset + ROWS_PER_PAGE),
      };
    },
    calls: {
      tree: ({ metric, shape, keys }) => answers.read([`tree/${metric}`, shape, ...keys].join(".")),
      threads: () => answers.read("threads"),
      async spread({ metric, shape, position }) {
        const nodes = await answers.read<number[][]>(
          `spread/${metric}.${shape}.${Math.floor(position / NODES_PER_LINE)}`,
        );
        return nodes[position % NODES_PER_LINE] ?? [];
      },
      lines: (metric) => answers.read(`lines/${metric}`),
      excerpts: async (file) => (answers.has(`source/${file}`) ? answers.read(`source/${file}`) : []),
    },
    async csv(name) {
      const { columns, rows } = await answers.read<TablePage>(`table/${name}`);
      return csv(columns, rows);
    },
  };
}
