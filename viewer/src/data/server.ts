import { decodeItem, decodeTile, decodeWaits, tileName, type WireTile } from "./decode";
import type { Listing, News, Scene, Source } from "./types";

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

function ofListing({ sorting, text = "", metric = "" }: Listing): Parameters {
  return { text, metric, ...(sorting && { sort: sorting.column, descending: sorting.descending }) };
}

/** An even number, of which an address has room for any. */
const BOUNDS_PER_REQUEST = 6000;

async function spread(metric: number, whole: boolean, bounds: number[]): Promise<number[]> {
  let sums: number[] = [];
  for (let first = 0; first < bounds.length; first += BOUNDS_PER_REQUEST) {
    const some = bounds.slice(first, first + BOUNDS_PER_REQUEST);
    const slots = some.map((bound, at) => bound - (some[at - 1] ?? 0)).join(".");
    const more = await json<number[]>("calls/spread", { metric, whole, slots });
    sums = more.map((value, thread) => value + (sums[thread] ?? 0));
  }
  return sums;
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
  table: (name, listing = {}, offset = 0) => json(`table/${name}`, { offset, ...ofListing(listing) }),
  tableSizes: () => json("table-sizes"),
  csv: async (name, listing) => (await ask(`table/${name}.csv`, ofListing(listing))).blob(),
  calls: {
    tree: (metric, whole) => json("calls/tree", { metric, whole }),
    hasMore: true,
    threads: () => json("calls/threads"),
    spread,
    lines: (metric) => json("calls/lines", { metric }),
    excerpts: (file) => json("calls/source", { file }),
  },
};
