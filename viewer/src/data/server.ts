import { decodeItem, decodeTile, decodeWaits, tileName, type WireTile } from "./decode";
import type { News, Scene, Source } from "./types";

type Parameters = Record<string, string | number | boolean>;

/** The server's answer about a reading that it no longer has. */
const RESET_CONTENT = 205;

/** For a recording that still grows: the reading that all ids are of, and how to learn of a later one. */
export const readings = {
  shown: null as number | null,
  onBehind: () => {},
  news: (now: boolean): Promise<News> => json("news", { now }),
  newestScene: async (): Promise<Scene> => (await ask("scene", {}, null)).json(),
};

async function ask(
  question: string,
  parameters: Parameters = {},
  reading = readings.shown,
): Promise<Response> {
  const all = reading === null ? parameters : { ...parameters, reading };
  const query = new URLSearchParams(Object.entries(all).map(([key, value]) => [key, String(value)]));
  const response = await fetch(`api/${question}?${query}`).catch(() => {
    throw new Error("The server does not answer. Check that perfloom, and any ssh tunnel, still runs.");
  });
  if (response.status === RESET_CONTENT) {
    readings.onBehind();
    // The view that asked is about to be replaced.
    return new Promise(() => {});
  }
  if (!response.ok) throw new Error(`The server says: ${await response.text()}.`);
  return response;
}

async function json<T>(question: string, parameters?: Parameters): Promise<T> {
  return (await ask(question, parameters)).json();
}

export const server: Source = {
  scene: () => json("scene"),
  overview: () => json("overview"),
  chart: (name, part) => json(`chart/${name}`, { ...part }),
  criticalPath: () => json("path"),
  tiles: async (keys) =>
    (await json<WireTile[]>("tiles", { keys: keys.map(tileName).join() })).map(decodeTile),
  item: async (kind, id) => decodeItem(await json(`${kind}/${id}`), id),
  waits: async (span, page, start) => decodeWaits(await json(`waits/${span}`, { page }), start),
  search: (text, deep, skip) => json("search", { text, deep, skip }),
  breakdown: ({ start, end }, lanes) =>
    json("range", { start, end, lanes: lanes.flatMap(({ first, past }) => [first, past]).join() }),
  table: (name, sorting, offset) =>
    json(`table/${name}`, {
      offset,
      ...(sorting && { sort: sorting.column, descending: sorting.descending }),
    }),
  csv: async (name) => (await ask(`table/${name}.csv`)).blob(),
  calls: {
    tree: ({ metric, shape, keys }) => json("calls/tree", { metric, shape, keys: keys.join() }),
    threads: () => json("calls/threads"),
    spread: ({ metric, shape, keys }) => json("calls/spread", { metric, shape, keys: keys.join() }),
    lines: (metric) => json("calls/lines", { metric }),
    excerpts: (file) => json("calls/source", { file }),
  },
};
