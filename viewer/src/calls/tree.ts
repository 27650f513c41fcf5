// One shape of the call tree under one metric. It grows as more of it is fetched.

import type { CallAddress, CallRow, CallSource, Metric, Shape } from "../data/types";
import { duration, number } from "../format";

export interface CallNode extends Omit<CallRow, "parent" | "more"> {
  parent: CallNode | undefined;
  children: CallNode[];
  /** It has children that were not fetched yet. */
  more: boolean;
  position: number;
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
  readonly root: CallNode = {
    name: "all",
    kind: "root",
    module: "",
    key: 0,
    total: 0,
    own: 0,
    parent: undefined,
    children: [],
    more: true,
    position: -1,
  };
  /** The nodes whose children are listed. */
  readonly unfolded = new Set([this.root]);
  private readonly fetches = new Map<CallNode, Promise<void>>();

  constructor(
    readonly source: CallSource,
    readonly metric: Metric,
    readonly shape: Shape,
  ) {}

  readonly format = (value: number): string => {
    const { secondsPerUnit } = this.metric;
    return secondsPerUnit === null ? number(value) : duration(value * secondsPerUnit * 1e9);
  };

  address(node: CallNode): CallAddress {
    return { metric: this.metric.id, shape: this.shape, keys: keysOf(node), position: node.position };
  }

  /** Makes sure that the children of `node` are there. */
  async complete(node: CallNode): Promise<void> {
    if (!node.more) return;
    const fetching = this.fetches.get(node) ?? this.fetch(node).finally(() => this.fetches.delete(node));
    this.fetches.set(node, fetching);
    await fetching;
  }

  private async fetch(above: CallNode): Promise<void> {
    const { total, rows } = await this.source.tree(this.address(above));
    const nodes: CallNode[] = [];
    [this.root.total, above.more, above.children] = [total, false, []];
    for (const row of rows) {
      const parent = nodes[row.parent ?? -1] ?? above;
      const node = { ...row, parent, children: [], more: row.more ?? false, position: nodes.length };
      nodes.push(node);
      parent.children.push(node);
    }
  }

  /** Fetches what lies below `node` anew, which gives more of its detail. It keeps what it has if that fails. */
  async deepen(node: CallNode): Promise<void> {
    const below = [node];
    for (const { children } of below) for (const child of children) below.push(child);
    if (node !== this.root && below.some(({ more }) => more)) await this.fetch(node).catch(() => {});
  }

  /** As far as `keys` lead under this metric. */
  async find(keys: number[]): Promise<CallNode> {
    let node = this.root;
    await this.complete(node);
    for (const key of keys) {
      await this.complete(node);
      const child = node.children.find((child) => child.key === key);
      if (!child) break;
      node = child;
    }
    return node;
  }

  /** Where the hot path ends. */
  hottest(): CallNode {
    let node = this.root;
    for (let next: CallNode | undefined = node; next; next = node.children.find((child) => child.hot))
      node = next;
    return node;
  }
}
