// The controls above the call paths.

import type { Metric } from "../data/types";
import { button, h } from "../dom";
import * as state from "../state";
import { COLORINGS } from "./colors";
import type { Shape } from "./shapes";

const SHAPES: [Shape, title: string, about: string][] = [
  ["flame", "Flame graph", "Functions below their callers"],
  ["top-down", "Top-down", "Calls, loops and lines from the entry on"],
  ["bottom-up", "Bottom-up", "Each function, and who calls it"],
  ["flat", "Flat", "Modules, functions and lines, whoever calls them"],
  ["function", "Function", "The selected function's callers and callees"],
];

export function chosenShape(): Shape {
  return SHAPES.find(([shape]) => shape === state.get("shape"))?.[0] ?? "flame";
}

export function chosenColoring(): (typeof COLORINGS)[number] {
  return COLORINGS.find((name) => name === state.get("color")) ?? "library";
}

export interface Actions {
  setShape(shape: Shape): void;
  showHotPath(): void;
  showPeak(metric: Metric): void;
  restore(): void;
}

export class Toolbar {
  private readonly shapes: HTMLElement[];
  private readonly metrics: HTMLSelectElement;
  /** It stands beside the key to the colours. */
  readonly colorings: HTMLSelectElement;
  readonly element: HTMLElement;

  constructor(metrics: Metric[], search: HTMLElement, actions: Actions) {
    const menu = (key: string, ariaLabel: string, options: HTMLOptionElement[]) => {
      const onchange = () => {
        state.set(key, select.value);
        state.set("nth", undefined);
        actions.restore();
      };
      const select = h("select", { ariaLabel, onchange }, options);
      return select;
    };
    this.shapes = SHAPES.map(([shape, title, about]) => button(title, about, () => actions.setShape(shape)));
    this.metrics = menu(
      "metric",
      "Metric",
      metrics.map(({ name, description }) => h("option", { value: name, title: description }, name)),
    );
    this.colorings = menu(
      "color",
      "Colour",
      COLORINGS.map((value) => h("option", { value }, `By ${value}`)),
    );
    const peak = metrics.find(({ kind }) => kind === "peak-bytes");
    this.element = h(
      "div.toolbar",
      {},
      h("span.choices", {}, this.shapes),
      button("Hot path", "Unfold the way that most of the cost takes", actions.showHotPath),
      peak &&
        button("Memory peak", "The flame graph of what was held at the heap's peak", () =>
          actions.showPeak(peak),
        ),
      this.metrics,
      search,
    );
  }

  show(metric: Metric): void {
    this.shapes.forEach((choice, at) => {
      choice.ariaPressed = String(SHAPES[at]?.[0] === chosenShape());
    });
    this.metrics.value = metric.name;
    this.colorings.value = chosenColoring();
  }
}
