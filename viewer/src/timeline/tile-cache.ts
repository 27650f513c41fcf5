// Gives the best tiles at hand for a view, and fetches those that it lacks.

import { coarser, halves, tileName } from "../data/decode";
import { BUCKETS, type Interval, type Tile, type TileKey } from "../data/types";
import type { Context } from "../view";
import type { Viewport } from "./viewport";

const TILES_PER_REQUEST = 96;

/** More would only queue up tiles for views that are already past. */
const REQUESTS_AT_ONCE = 3;

/** In bars and points. Past this, the tiles that were fetched first are dropped. */
const CAPACITY = 1_500_000;

const RETRY_MS = 3000;

/** The part of the view that one tile draws. */
export interface Piece extends Interval {
  tile: Tile;
}

/** It is capped, so that the tiles of one screen always fit. */
function weightOf({ bars, curves, messages }: Tile): number {
  return Math.min(
    4 * BUCKETS,
    curves.reduce((size, curve) => size + curve.length, bars.length + messages.length + 16),
  );
}

export class TileCache {
  private readonly tiles = new Map<string, Tile>();
  private readonly pending = new Set<string>();
  private wanted = new Map<string, TileKey>();
  private requests = 0;
  private size = 0;

  constructor(
    private readonly context: Context,
    private readonly arrived: () => void,
  ) {}

  get isComplete(): boolean {
    return this.pending.size === 0;
  }

  /** In order of time. A bucket is one to two pixels wide. */
  cover(lane: number, band: number, viewport: Viewport): Piece[] {
    const { rootShift } = this.context.scene;
    const shift = Math.max(0, Math.min(rootShift, Math.ceil(Math.log2(viewport.perPixel))));
    const length = BUCKETS * 2 ** shift;
    const past = Math.min(Math.ceil(viewport.end / length), 2 ** (rootShift - shift));
    const pieces: Piece[] = [];
    const add = (key: TileKey, tile: Tile | undefined) => {
      const [start, end] = [key.index * BUCKETS * 2 ** key.shift, (key.index + 1) * BUCKETS * 2 ** key.shift];
      const last = pieces.at(-1);
      if (last && last.tile === tile) last.end = end;
      else if (tile) pieces.push({ tile, start, end });
    };
    for (let index = Math.floor(viewport.start / length); index < past; index++) {
      const key = { lane, band, shift, index };
      const own = this.tiles.get(tileName(key));
      const best = own ?? this.coarserThan(key);
      if (!own && !best?.exact) this.wanted.set(tileName(key), key);
      if (best) add(key, best);
      else for (const half of halves(key)) add(half, this.tiles.get(tileName(half)));
    }
    return pieces;
  }

  private coarserThan(key: TileKey): Tile | undefined {
    for (let above = coarser(key); above.shift <= this.context.scene.rootShift; above = coarser(above)) {
      const tile = this.tiles.get(tileName(above));
      if (tile) return tile;
    }
    return undefined;
  }

  /** Asks for what `cover` has missed since the last call. */
  fetchWanted(): void {
    const lacking = [...this.wanted].filter(([name]) => !this.pending.has(name)).map(([, key]) => key);
    this.wanted = new Map();
    while (lacking.length > 0 && this.requests < REQUESTS_AT_ONCE)
      void this.fetch(lacking.splice(0, TILES_PER_REQUEST));
  }

  private async fetch(keys: TileKey[]): Promise<void> {
    const names = keys.map(tileName);
    this.requests++;
    for (const name of names) this.pending.add(name);
    try {
      (await this.context.source.tiles(keys)).forEach((tile, at) => {
        this.keep(names[at] ?? "", tile);
      });
    } catch (error) {
      this.context.complain(error);
      await new Promise((resume) => setTimeout(resume, RETRY_MS));
    }
    for (const name of names) this.pending.delete(name);
    this.requests--;
    this.arrived();
  }

  private keep(name: string, tile: Tile): void {
    this.tiles.set(name, tile);
    this.size += weightOf(tile);
    for (const [oldest, dropped] of this.tiles) {
      if (this.size <= CAPACITY) break;
      this.tiles.delete(oldest);
      this.size -= weightOf(dropped);
    }
  }
}
