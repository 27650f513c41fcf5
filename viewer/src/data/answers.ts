// The answers inside a one-file page: a line each, with a name and deflated JSON in base64.

import { coarser, decodeTile, halves, tileName, type WireTile } from "./decode";
import { BUCKETS, type Interval, type Scene, type Tile, type TileKey } from "./types";

/** A tile, with the time that it is for. */
export interface Leaf extends Interval {
  tile: Tile;
}

export class Answers {
  private readonly lines = new Map<string, string>();
  private readonly tiles = new Map<string, Promise<Tile>>();

  constructor(text: string) {
    for (const line of text.split("\n")) {
      const gap = line.indexOf(" ");
      this.lines.set(line.slice(0, gap), line.slice(gap + 1));
    }
  }

  has(name: string): boolean {
    return this.lines.has(name);
  }

  async read<T>(name: string): Promise<T> {
    const line = this.lines.get(name);
    if (!line) throw new Error("This file leaves that out, to keep its size down. “perfloom view” shows it.");
    const characters = atob(line.trim());
    const packed = new Uint8Array(characters.length);
    for (let at = 0; at < packed.length; at++) packed[at] = characters.charCodeAt(at);
    return new Response(
      new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate-raw")),
    ).json();
  }

  /** That tile, or the finest that covers it. */
  tile(wanted: TileKey): Promise<Tile> {
    let key = wanted;
    while (!this.has(`tile/${tileName(key)}`) && key.shift < 64) key = coarser(key);
    const name = `tile/${tileName(key)}`;
    // The budget may have had no room for any tile of the lane.
    if (!this.has(name))
      return Promise.resolve({ exact: false, bars: [], curves: [], messages: [], isCrowded: false });
    const tile = this.tiles.get(name) ?? this.read<WireTile>(name).then(decodeTile);
    this.tiles.set(name, tile);
    return tile;
  }

  /** The finest tiles of a lane that overlap `window`, in order of time and then of band. */
  async leaves(scene: Scene, lane: number, window: Interval): Promise<Leaf[]> {
    const found: Promise<Leaf>[] = [];
    const descend = (key: TileKey) => {
      const length = BUCKETS * 2 ** key.shift;
      const [start, end] = [key.index * length, (key.index + 1) * length];
      if (start >= window.end || end <= window.start) return;
      const finer = halves(key).filter((half) => this.has(`tile/${tileName(half)}`));
      if (finer.length > 0) finer.forEach(descend);
      else found.push(this.tile(key).then((tile) => ({ tile, start, end })));
    };
    for (let band = 0; band * scene.rowsPerBand < (scene.lanes[lane]?.rows ?? 0); band++) {
      descend({ lane, band, shift: scene.rootShift, index: 0 });
    }
    return (await Promise.all(found)).sort((a, b) => a.start - b.start);
  }
}
