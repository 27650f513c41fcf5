// Finding functions in a call tree.

import type { Scope } from "./contexts";
import { functionsOf, mix } from "./shapes";
import type { Anchor, CallTree } from "./tree";

export interface Search {
  matches(scope: Scope): boolean;
  /** The costliest first. They are call paths in the shapes that have those, and else functions. */
  hits: Anchor[];
  arePaths: boolean;
  /** The cost of all hits with their callees, counted once. */
  total: number;
}

/** The contexts of one call path are one hit, as they are one node. */
function pathHits({ data, shape }: CallTree, found: Set<number>): Anchor[] {
  const paths = new Uint32Array(data.count);
  const hits = new Map<number, Anchor & { total: number }>();
  for (let context = 0; context < data.count; context++) {
    const [scope, above] = [data.scope(context), paths[data.parent(context)] ?? 0];
    const path = shape === "top-down" || data.isFrame(context) ? mix(above, scope.key) : above;
    paths[context] = path;
    if (!found.has(context)) continue;
    const hit = hits.get(path) ?? { scope, context, total: 0 };
    hit.total += data.totalOf(context);
    hits.set(path, hit);
  }
  return [...hits.values()].sort((a, b) => b.total - a.total);
}

/** A function matches if its name has `text`, in either case. */
export function search(tree: CallTree, text: string): Search {
  const { data, shape } = tree;
  const wanted = text.toLowerCase();
  const functions = functionsOf(data).filter(({ scope }) => scope.name.toLowerCase().includes(wanted));
  const identities = new Set(functions.map(({ scope }) => scope.identity));
  const contexts = functions.flatMap((family) => family.contexts).sort((a, b) => a - b);
  const arePaths = shape === "flame" || shape === "top-down";
  const hits = arePaths
    ? pathHits(tree, new Set(contexts))
    : functions.sort((a, b) => b.total - a.total).map(({ scope }) => ({ scope, context: undefined }));
  return {
    matches: ({ identity }) => identities.has(identity),
    hits,
    arePaths,
    total: data.values(contexts).total,
  };
}
