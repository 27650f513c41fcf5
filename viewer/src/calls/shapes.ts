// The shapes in which a call tree is shown. A node of any of them is a family of contexts, and each family says how
// its children are found.

import type { WireSum } from "../data/types";
import { type Contexts, plainScope, type Scope, type Values } from "./contexts";

export type Shape = "flame" | "top-down" | "bottom-up" | "flat" | "function";

export type Unfolding = (data: Contexts, family: Family) => Family[];

export interface Family extends Values {
  scope: Scope;
  /** The contexts whose costs count, ascending. */
  contexts: number[];
  /** For each of them, the context that the family is named after. Among callers, that is a caller of it. */
  shown: number[];
  /** The line that calls it, or with which it calls. */
  site?: Scope | undefined;
  /** If it does not have its contexts' whole subtrees: which of each context's two slots it has. */
  slot?: 0 | 1;
  /** How much of its total is in calls that are left out, so that its contexts do not have it. */
  missing?: number;
  unfold: Unfolding;
}

const LEFT_OUT = plainScope("cheaper calls, left out", "cut", 1);

const leaf: Unfolding = () => [];

/** Sorts contexts into families. */
class Families {
  private readonly byKin = new Map<number, Family>();

  constructor(private readonly data: Contexts) {}

  add(unfold: Unfolding, context: number, shown = context, site?: Scope): Family {
    const scope = this.data.scope(shown);
    const kin = scope.identity + this.data.scopes.length * (site ? site.identity + 1 : 0);
    const family = this.byKin.get(kin) ?? { scope, site, contexts: [], shown: [], total: 0, own: 0, unfold };
    this.byKin.set(kin, family);
    family.contexts.push(context);
    family.shown.push(shown);
    return family;
  }

  summed(): Family[] {
    const { data } = this;
    return Array.from(this.byKin.values(), (family) => {
      const { contexts, slot } = family;
      // Only the callees of a function that calls itself come out of order, and those name themselves.
      if (contexts.some((context, at) => context < (contexts[at - 1] ?? 0)))
        family.shown = contexts.sort((a, b) => a - b);
      if (slot === undefined) return Object.assign(family, data.values(contexts));
      const cost = contexts.reduce((sum, context) => sum + data.cost(2 * context + slot), 0);
      return Object.assign(family, { total: cost, own: cost });
    }).filter(({ total, own }) => total !== 0 || own !== 0);
  }
}

/** A family for the calls that `contexts` make and that the tree lacks, if there are any. */
function leftOutBelow(data: Contexts, all: number[]): Family[] {
  const contexts = all.filter((context) => data.cost(2 * context + 1) !== 0).sort((a, b) => a - b);
  const total = contexts.reduce((sum, context) => sum + data.cost(2 * context + 1), 0);
  return contexts.length > 0
    ? [{ scope: LEFT_OUT, contexts, shown: contexts, slot: 1, total, own: 0, unfold: leaf }]
    : [];
}

function missingFrom({ missing = 0, total }: Family): Family[] {
  const isRounding = Math.abs(missing) <= 1e-9 * Math.abs(total);
  return isRounding
    ? []
    : [{ scope: LEFT_OUT, contexts: [], shown: [], total: missing, own: 0, unfold: leaf }];
}

function entries(unfold: Unfolding): Unfolding {
  return (data) => {
    const families = new Families(data);
    for (const entry of data.nearest(-1)) families.add(unfold, entry);
    return families.summed();
  };
}

/** Functions below their callers. */
export const callees: Unfolding = (data, family) => {
  const families = new Families(data);
  const callers = [...family.contexts];
  const stops = (context: number) => {
    if (data.cut && !data.isFrame(context)) callers.push(context);
    return data.isFrame(context);
  };
  for (const context of family.contexts)
    for (const callee of data.nearest(context, stops)) families.add(callees, callee);
  return [...families.summed(), ...leftOutBelow(data, callers), ...missingFrom(family)];
};

/** The same with loops and lines, and apart by the line that calls. A line's callees are listed beside it. */
const parts: Unfolding = (data, { contexts }) => {
  const families = new Families(data);
  const callers = [...contexts];
  for (const child of contexts.flatMap((context) => data.nearest(context))) {
    const below = data.scope(child).kind === "line" && !data.isFrame(child) ? data.nearest(child) : undefined;
    if (below?.every((callee) => data.isFrame(callee))) {
      // A line is its own site, which keeps it apart from a copy of it that has loops below it.
      families.add(leaf, child, child, data.scope(child)).slot = 0;
      for (const callee of below) families.add(parts, callee, callee, data.scope(child));
      callers.push(child);
    } else families.add(parts, child);
  }
  return [...families.summed(), ...leftOutBelow(data, callers)];
};

export const callers: Unfolding = (data, family) => {
  const families = new Families(data);
  family.contexts.forEach((context, at) => {
    const parent = data.parent(family.shown[at] ?? 0);
    if (parent < 0) return;
    const site = data.scope(parent);
    families.add(callers, context, data.frame(parent), site.kind === "line" ? site : undefined);
  });
  return [...families.summed(), ...missingFrom(family)];
};

export const lines: Unfolding = (data, family) => {
  const families = new Families(data);
  const stops = (context: number) => data.isFrame(context) || data.scope(context).kind === "line";
  for (const line of family.contexts.flatMap((context) => data.nearest(context, stops)))
    if (!data.isFrame(line)) families.add(leaf, line);
  return [...families.summed(), ...missingFrom(family)];
};

/** Gives families the figures of the whole profile, and adds those of which no call is kept. */
function completed<K>(
  data: Contexts,
  families: Family[],
  sums: WireSum[],
  kin: (scope: Scope) => K,
  fresh: (scope: Scope) => Family,
): Family[] {
  const byKin = new Map(families.map((family) => [kin(family.scope), family]));
  for (const { scope: position, total, own } of sums) {
    const scope = data.scopes[position];
    if (!scope) continue;
    const family = byKin.get(kin(scope)) ?? fresh(scope);
    byKin.set(kin(scope), { ...family, total, own, missing: total - family.total });
  }
  return [...byKin.values()];
}

function allFrames(data: Contexts): number[] {
  const frames = [];
  for (let context = 0; context < data.count; context++)
    if (data.isFrame(context) && data.parent(context) >= 0) frames.push(context);
  return frames;
}

const knownFunctions = new WeakMap<Contexts, Family[]>();

/** Each function over all its call paths. */
export function functionsOf(data: Contexts): Family[] {
  const known = knownFunctions.get(data);
  if (known) return known;
  const families = new Families(data);
  for (const frame of allFrames(data)) families.add(callers, frame);
  const fresh = (scope: Scope) => ({ scope, contexts: [], shown: [], total: 0, own: 0, unfold: callers });
  const all = completed(
    data,
    families.summed(),
    data.cut?.functions ?? [],
    ({ identity }) => identity,
    fresh,
  );
  knownFunctions.set(data, all);
  return all;
}

const functionsOfModule: Unfolding = (data, { scope }) =>
  functionsOf(data)
    .filter((family) => family.scope.modulePath === scope.modulePath)
    .map((family) => ({ ...family, unfold: lines }));

/** Two hashes as one, for a key that depends on both. */
export function mix(first: number, second: number): number {
  const product = Math.imul(first ^ (first >>> 15), 0x2c1b3c6d) + second;
  return Math.imul(product ^ (product >>> 13), 0x297a2d39) >>> 0;
}

const modules: Unfolding = (data) => {
  const fresh = ({ module, modulePath, library }: Scope): Family => {
    const key = [...module].reduce((key, letter) => mix(key, letter.charCodeAt(0)), 0);
    const scope = { ...plainScope(module || "no module", "module", key), modulePath, library };
    const contexts: number[] = [];
    return { scope, contexts, shown: contexts, total: 0, own: 0, unfold: functionsOfModule };
  };
  const byPath = new Map<string, Family>();
  for (const frame of allFrames(data)) {
    const scope = data.scope(frame);
    const family = byPath.get(scope.modulePath) ?? fresh(scope);
    byPath.set(scope.modulePath, family);
    family.contexts.push(frame);
  }
  const summed = Array.from(byPath.values(), (family) => ({ ...family, ...data.values(family.contexts) }));
  return completed(data, summed, data.cut?.modules ?? [], ({ modulePath }) => modulePath, fresh);
};

/** How the root of each shape unfolds. */
export const ROOTS: Record<Exclude<Shape, "function">, Unfolding> = {
  flame: entries(callees),
  "top-down": entries(parts),
  "bottom-up": functionsOf,
  flat: modules,
};

/** The starts and ends, in turn, of the ranges of slots whose costs make up a family's total. */
export function slotsOf(data: Contexts, { contexts, slot }: Family): number[] {
  if (slot !== undefined) return contexts.flatMap((context) => [2 * context + slot, 2 * context + slot + 1]);
  return data.outermost(contexts).flatMap((context) => [2 * context, 2 * data.end(context)]);
}
