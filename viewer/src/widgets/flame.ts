// A flame graph that hangs from its root, so that it reads like the timeline.

import { cssColor } from "../color";
import { h } from "../dom";
import { percent } from "../format";
import { isDark } from "../theme";
import { hideTooltip, pairs, showTooltip, swatch } from "./tooltip";

const ROW_HEIGHT = 19;

/** A frame with a smaller share of the width is not drawn. */
const NARROWEST = 0.001;

export interface Frame<F> {
  name: string;
  total: number;
  own: number;
  children: F[];
}

export interface FlameOptions<F> {
  /** From the root to the frame that fills the width. */
  path: F[];
  selected?: F | undefined;
  format(value: number): string;
  select?(path: F[]): void;
  widen(path: F[]): void;
}

export function flameGraph<F extends Frame<F>>({ path, selected, format, select, widen }: FlameOptions<F>) {
  const graph = h("div.flame", { onpointerleave: hideTooltip });
  const [whole, shown] = [path[0]?.total ?? 0, path.at(-1)?.total ?? 0];
  let deepest = 0;

  function add(frame: F, lineage: () => F[], depth: number, left: number, width: number): void {
    const figure = (value: number) => `${format(value)} (${percent(value, whole)})`;
    const color = depth === 0 ? "var(--line)" : cssColor(frame.name, isDark());
    const element = h(
      "div.frame",
      {
        style: `top:${depth * ROW_HEIGHT}px;left:${100 * left}%;width:${100 * width}%;background:${color}`,
        onclick: () => {
          graph.querySelector(".selected")?.classList.remove("selected");
          element.classList.add("selected");
          select?.(lineage());
        },
        ondblclick: () => {
          hideTooltip();
          widen(lineage());
        },
        onpointermove: (at) =>
          showTooltip(
            at,
            h("h3", {}, swatch(frame.name), frame.name),
            pairs([
              ["Total", figure(frame.total)],
              ["Self", figure(frame.own)],
            ]),
          ),
      },
      width > 0.025 && frame.name,
    );
    element.classList.toggle("caller", depth < path.length - 1);
    element.classList.toggle("selected", frame === selected);
    graph.append(element);
    deepest = Math.max(deepest, depth);
  }

  path.forEach((frame, depth) => {
    add(frame, () => path.slice(0, depth + 1), depth, 0, 1);
  });
  const callers = new Map<F, F>();
  const lineage = (frame: F) => {
    const below: F[] = [];
    for (let next: F | undefined = frame; next && callers.has(next); next = callers.get(next))
      below.push(next);
    return path.concat(below.reverse());
  };
  // A list, as stacks can be deeper than the browser's own.
  const pending = path.slice(-1).map((frame) => ({ frame, depth: path.length, left: 0 }));
  for (const { frame, depth, left: first } of pending) {
    let left = first;
    for (const child of [...frame.children].sort((a, b) => b.total - a.total)) {
      const width = Math.min(child.total / shown, 1 - left);
      if (!(width >= NARROWEST)) break;
      callers.set(child, frame);
      add(child, () => lineage(child), depth, left, width);
      pending.push({ frame: child, depth: depth + 1, left });
      left += width;
    }
  }
  graph.style.height = `${(deepest + 1) * ROW_HEIGHT}px`;
  return graph;
}
