// Fetches each metric's contexts once, and keeps the trees that are made of them.

import type { Metric } from "../data/types";
import type { Context } from "../view";
import { Contexts } from "./contexts";
import { functionsOf, type Shape } from "./shapes";
import type { NamedFunction } from "./show";
import { CallTree } from "./tree";

export class Trees {
  private readonly contexts = new Map<string, Promise<Contexts>>();
  private readonly trees = new Map<string, CallTree>();

  constructor(private readonly context: Context) {}

  private data({ id }: Metric, isWhole: boolean): Promise<Contexts> {
    const key = `${id} ${isWhole}`;
    const fetch = () => this.context.source.calls.tree(id, isWhole).then((wire) => new Contexts(wire));
    const data = this.contexts.get(key) ?? fetch();
    this.contexts.set(key, data);
    // A failure is not kept, so that the next try asks again.
    data.catch(() => this.contexts.delete(key));
    return data;
  }

  async inShape(metric: Metric, isWhole: boolean, shape: Shape): Promise<CallTree> {
    const [data, key] = [await this.data(metric, isWhole), `${metric.id} ${isWhole} ${shape}`];
    const tree = this.trees.get(key) ?? new CallTree(data, metric, shape);
    this.trees.set(key, tree);
    return tree;
  }

  /** In the first of `metrics` in which the function has a cost. If there is none, the tree is empty. */
  async ofFunction(
    metrics: [Metric, ...Metric[]],
    isWhole: boolean,
    { name, module }: NamedFunction,
  ): Promise<CallTree> {
    for (const metric of metrics) {
      const data = await this.data(metric, isWhole);
      const named = functionsOf(data).filter(({ scope }) => scope.name === name);
      const costliestFirst = named.sort((a, b) => b.total - a.total);
      const focus = costliestFirst.find(({ scope }) => !module || scope.module === module);
      if (focus) return new CallTree(data, metric, "function", focus);
    }
    return this.inShape(metrics[0], isWhole, "function");
  }
}
