// One metric's calling-context tree, in flat arrays. A context is its position in preorder, so a subtree is a
// range of positions, and one pass does what a walk would.

import type { WireCut, WireTree } from "../data/types";
import { baseName } from "../format";

/** An entry, a function, a loop, a line or an address. */
export interface Scope {
  name: string;
  kind: string;
  /** The name of its binary, or of its interpreted file. */
  module: string;
  modulePath: string;
  /** Empty for the user's own code. */
  library: string;
  file: number;
  path: string;
  line: number;
  /** It names the scope in the address. */
  key: number;
  /** All copies of a function have the same, and nothing else has it. */
  identity: number;
}

export interface Values {
  total: number;
  own: number;
}

export function plainScope(name: string, kind: string, key = 0): Scope {
  return {
    name,
    kind,
    module: "",
    modulePath: "",
    library: "",
    file: 0,
    path: "",
    line: 0,
    key,
    identity: -1,
  };
}

const NOWHERE = plainScope("", "root");

function decodeScopes({ texts, scopes }: WireTree): Scope[] {
  const functions = new Map<string, number>();
  return scopes.name.map((name, at) => {
    const text = (column: number[]) => texts[column[at] ?? 0] ?? "";
    const kind = text(scopes.kind);
    const nameAndModule = `${name} ${scopes.module[at]}`;
    const identity = kind === "function" ? (functions.get(nameAndModule) ?? at) : at;
    if (kind === "function") functions.set(nameAndModule, identity);
    return {
      name: text(scopes.name),
      kind,
      module: baseName(text(scopes.module)),
      modulePath: text(scopes.module),
      library: text(scopes.library),
      file: scopes.file[at] ?? 0,
      path: text(scopes.path),
      line: scopes.line[at] ?? 0,
      key: scopes.key[at] ?? 0,
      identity,
    };
  });
}

export class Contexts {
  readonly scopes: Scope[];
  readonly count: number;
  /** Of the whole tree. */
  readonly total: number = 0;
  /** It is there if some calls are left out. */
  readonly cut: WireCut | null;
  private readonly ends: Uint32Array;
  private readonly frames: Uint32Array;
  /** The outermost context that each lies in lexically, and whose own cost so includes its own. */
  private readonly enclosures: Uint32Array;
  private readonly totals: Float64Array;
  private readonly owns: Float64Array;

  constructor(private readonly wire: WireTree) {
    const count = wire.contexts.up.length;
    [this.scopes, this.count, this.cut] = [decodeScopes(wire), count, wire.cut];
    [this.ends, this.frames, this.enclosures] = [
      new Uint32Array(count),
      new Uint32Array(count),
      new Uint32Array(count),
    ];
    [this.totals, this.owns] = [new Float64Array(count), new Float64Array(count)];
    for (let context = 0; context < count; context++) {
      const parent = this.parent(context);
      const isInside = parent >= 0 && this.relation(context) === "lexical";
      this.enclosures[context] = isInside ? (this.enclosures[parent] ?? 0) : context;
      this.frames[context] =
        isInside && this.scope(context).kind !== "function" ? this.frame(parent) : context;
      this.ends[context] = context + 1;
      this.owns[context] = this.cost(2 * context);
      this.totals[context] = this.cost(2 * context) + this.cost(2 * context + 1);
    }
    for (let context = count - 1; context >= 0; context--) {
      const parent = this.parent(context);
      if (parent < 0) {
        this.total += this.totalOf(context);
        continue;
      }
      this.ends[parent] = Math.max(this.end(parent), this.end(context));
      this.totals[parent] = this.totalOf(parent) + this.totalOf(context);
      if (this.enclosures[context] !== context) this.owns[parent] = this.ownOf(parent) + this.ownOf(context);
    }
  }

  /** An entry has -1. */
  parent(context: number): number {
    const up = this.wire.contexts.up[context];
    return up ? context - up : -1;
  }

  /** The first context after its subtree. */
  end(context: number): number {
    return this.ends[context] ?? this.count;
  }

  /** The function, or what stands in for one, that it is or lies in. An entry is its own. */
  frame(context: number): number {
    return this.frames[context] ?? 0;
  }

  isFrame(context: number): boolean {
    return this.frames[context] === context;
  }

  scope(context: number): Scope {
    return this.scopes[this.wire.contexts.scope[context] ?? -1] ?? NOWHERE;
  }

  relation(context: number): string {
    return this.wire.texts[this.wire.contexts.relation[context] ?? -1] ?? "";
  }

  activity(context: number): string {
    return this.wire.texts[this.wire.contexts.activity[context] ?? -1] ?? "unknown";
  }

  /** Slot `2c` has the cost that arose in context `c`, and slot `2c + 1` that of its calls that are left out. */
  cost(slot: number): number {
    return this.wire.contexts.costs[slot] ?? 0;
  }

  totalOf(context: number): number {
    return this.totals[context] ?? 0;
  }

  /** With its loops and lines, and without its calls. */
  ownOf(context: number): number {
    return this.owns[context] ?? 0;
  }

  /** The descendants of `above`, or of the root at -1, that pass `stops` and have none above them that does. */
  nearest(above: number, stops: (context: number) => boolean = () => true): number[] {
    const found = [];
    const end = this.end(above);
    for (let context = above + 1; context < end; ) {
      if (stops(context)) {
        found.push(context);
        context = this.end(context);
      } else context++;
    }
    return found;
  }

  /** Those of some ascending contexts that lie below none of the others. */
  outermost(contexts: number[]): number[] {
    let covered = 0;
    return contexts.filter((context) => {
      const isNew = context >= covered;
      if (isNew) covered = this.end(context);
      return isNew;
    });
  }

  /** The sums of some ascending contexts. No cost counts twice, though one of them may lie below another. */
  values(contexts: number[]): Values {
    const open: number[] = [];
    let [total, own] = [0, 0];
    for (const context of contexts) {
      while (open.length > 0 && this.end(open.at(-1) ?? 0) <= context) open.pop();
      if (open.length === 0) total += this.totalOf(context);
      if ((open.at(-1) ?? -1) < (this.enclosures[context] ?? 0)) own += this.ownOf(context);
      open.push(context);
    }
    return { total, own };
  }
}
