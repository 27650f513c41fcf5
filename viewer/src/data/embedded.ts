import { Answers } from "./answers";
import { decodeItem, decodeWaits } from "./decode";
import { heldCalls } from "./held-calls";
import { heldTables } from "./held-tables";
import { breakdown, search } from "./scan";
import { ITEMS_PER_LINE, type Scene, type Source } from "./types";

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
    ...heldTables(answers),
    calls: heldCalls(answers),
  };
}
