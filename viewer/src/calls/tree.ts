// One shape of one metric's call tree. A node's children are worked out when they are first wanted.

import type { Metric } from "../data/types";
import { amount } from "../format";
import { type Contexts, plainScope, type Scope } from "./contexts";
import { callees, type Family, mix, ROOTS, type Shape, type Unfolding } from "./shapes";

/** The hot path ends where the next step would hold less than this share of the total. */
const LEAST_HOT_SHARE = 0.1;

/** What a selection is in every shape: a function, and one place in the tree if any of its calls is kept. */
export interface Anchor {
  scope: Scope;
  context: number | undefined;
}

export class CallNode {
  readonly name: string;
  readonly total: number;
  readonly own: number;
  readonly depth: number;
  /** It tells the node from all others of its tree, and is the same under every metric. */
  readonly id: number;
  private below: CallNode[] | undefined;
  private costliest: number | undefined;

  constructor(
    readonly data: Contexts,
    readonly family: Family,
    readonly parent: CallNode | undefined,
    /** It tells the node from its siblings. */
    readonly key: number,
  ) {
    [this.name, this.total, this.own] = [family.scope.name, family.total, family.own];
    [this.depth, this.id] = parent ? [parent.depth + 1, mix(parent.id, key)] : [0, 0];
  }

  /** The costliest first. */
  get children(): CallNode[] {
    if (this.below) return this.below;
    const taken = new Set<number>();
    const child = (family: Family) => {
      let key = family.site ? mix(family.scope.key, family.site.key) : family.scope.key;
      while (taken.has(key)) key++;
      taken.add(key);
      return new CallNode(this.data, family, this, key);
    };
    this.below = this.family.unfold(this.data, this.family).map(child);
    return this.below.sort((a, b) => b.total - a.total);
  }

  /** The context that names it on its costliest call path. */
  get context(): number | undefined {
    const { contexts, shown } = this.family;
    const total = (at: number) => this.data.totalOf(contexts[at] ?? 0);
    this.costliest ??= contexts.reduce((best, _, at) => (total(at) > total(best) ? at : best), 0);
    return shown[this.costliest];
  }

  get isFunction(): boolean {
    return ["function", "instruction"].includes(this.family.scope.kind);
  }
}

/** From the root down to `node`. */
export function lineage(node: CallNode): CallNode[] {
  const nodes = [];
  for (let next: CallNode | undefined = node; next; next = next.parent) nodes.push(next);
  return nodes.reverse();
}

export function keysOf(node: CallNode): number[] {
  return lineage(node)
    .slice(1)
    .map(({ key }) => key);
}

export class CallTree {
  readonly root: CallNode;
  private hot: Set<CallNode> | undefined;

  /** The shape `function` has two nodes below its root, both for `focus`: one has its callers, and one its callees. */
  constructor(
    readonly data: Contexts,
    readonly metric: Metric,
    readonly shape: Shape,
    focus?: Family,
  ) {
    const both: Unfolding = () => (focus ? [focus, { ...focus, unfold: callees }] : []);
    const unfold = shape === "function" ? both : ROOTS[shape];
    const all = {
      scope: plainScope("all", "root"),
      contexts: [],
      shown: [],
      total: data.total,
      own: 0,
      unfold,
    };
    this.root = new CallNode(data, all, undefined, 0);
  }

  readonly format = (value: number): string => amount(value, this.metric.unit);

  /** Follows `step` from the root for as long as it gives a node. */
  private descend(step: (node: CallNode) => CallNode | undefined | false): CallNode {
    let node = this.root;
    for (let next = step(node); next; next = step(node)) node = next;
    return node;
  }

  /** As far as `keys` lead under this metric. */
  find(keys: number[]): CallNode {
    return this.descend(
      (node) => node.depth < keys.length && node.children.find(({ key }) => key === keys[node.depth]),
    );
  }

  /** Where the way that most of the cost takes ends. */
  hottest(): CallNode {
    return this.descend(
      ({ children: [first] }) => first && first.total >= LEAST_HOT_SHARE * this.root.total && first,
    );
  }

  /** Only the shape `top-down` marks its hot path. */
  isHot(node: CallNode): boolean {
    this.hot ??= new Set(this.shape === "top-down" ? lineage(this.hottest()) : []);
    return this.hot.has(node);
  }

  /** The node that stands for `anchor` in this shape, or else the nearest above it. */
  locate({ scope, context }: Anchor): CallNode {
    const { data, root, shape } = this;
    if (shape === "function") return root.children[0] ?? root;
    if (shape === "flame" || shape === "top-down") return context === undefined ? root : this.holder(context);
    const wanted =
      context === undefined || scope.kind === "function" ? scope : data.scope(data.frame(context));
    const among = (node: CallNode | undefined, { identity }: Scope) =>
      node?.children.find(({ family }) => family.scope.identity === identity);
    if (shape === "bottom-up") return among(root, wanted) ?? root;
    const module = root.children.find(({ family }) => family.scope.modulePath === wanted.modulePath);
    const found = among(module, wanted);
    return (scope.kind === "line" && among(found, scope)) || found || root;
  }

  private holder(context: number): CallNode {
    const holds = (member: number) => member <= context && context < this.data.end(member);
    return this.descend((node) => {
      // A line and its callees are siblings top-down, and the callee is the nearer.
      const nearness = ({ family }: CallNode) =>
        family.scope.kind === "cut" ? -1 : (family.contexts.find(holds) ?? -1);
      let [best, nearest]: [CallNode | undefined, number] = [undefined, -1];
      for (const child of node.children)
        if (nearness(child) > nearest) [best, nearest] = [child, nearness(child)];
      return best;
    });
  }
}
