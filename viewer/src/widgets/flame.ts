// A flame graph that hangs from its root, so that it reads like the timeline.

import { cssColor } from "../color";
import { fill, h } from "../dom";
import { count, percent } from "../format";
import { isDark } from "../theme";
import { type Box, type Frame, layOut } from "./flame-layout";
import { hideTooltip, pairs, showTooltip } from "./tooltip";

export type { Frame };

const ROW_HEIGHT = 19;

/** A frame with a smaller share of the width has no room for its name. */
const NARROWEST_NAMED = 0.018;

export interface FlameOptions<F> {
  /** From the root to the frame that fills the width. */
  path: F[];
  /** From the root to the selected frame. */
  selected?: F[] | undefined;
  format(value: number): string;
  /** Without it, the colour follows from the name. */
  color?(frame: F): string;
  /** The frames that do not pass it fade. */
  matches?: ((frame: F) => boolean) | undefined;
  /** More lines for a frame's tooltip. */
  about?(frame: F): [string, string][];
  select?(path: F[]): void;
  widen(path: F[]): void;
}

/** Set while a graph that had the focus is being replaced by its widened successor, which then takes the focus. */
let handsOnFocus = false;

function pathOf<F>(box: Box<F>): F[] {
  const frames = [];
  for (let next: Box<F> | undefined = box; next; next = next.caller) frames.push(next.frame);
  return frames.reverse();
}

/** Where an arrow key leads from the end of `path`. */
function moved<F extends Frame<F>>(path: F[], key: string): F[] | undefined {
  const widestFirst = (frame: F | undefined) =>
    [...(frame?.children ?? [])].sort((a, b) => b.total - a.total);
  const [above, frame] = [path.slice(0, -1), path.at(-1)];
  if (key === "ArrowUp") return above.length > 0 ? above : undefined;
  const [start, choices] =
    key === "ArrowDown" ? [path, widestFirst(frame)] : [above, widestFirst(above.at(-1))];
  const step = key === "ArrowLeft" ? -1 : 1;
  const next = choices[key === "ArrowDown" || !frame ? 0 : choices.indexOf(frame) + step];
  return next && [...start, next];
}

class FlameGraph<F extends Frame<F>> {
  readonly element = h("div.flame", {
    role: "tree",
    tabIndex: 0,
    ariaLabel: "Flame graph",
    onpointerleave: hideTooltip,
    onpointermove: (event) => this.hover(event),
    onclick: (event) => this.click(event),
    onkeydown: (event) => this.press(event),
  });
  private boxes = new Map<EventTarget | null, Box<F>>();
  private elements = new Map<F, HTMLElement>();
  private selected: F[];

  constructor(private readonly options: FlameOptions<F>) {
    this.selected = options.selected ?? [];
    this.draw();
    if (handsOnFocus) requestAnimationFrame(() => this.element.focus({ preventScroll: true }));
    handsOnFocus = false;
  }

  private color({ frame, depth }: Box<F>): string {
    return depth === 0 ? "var(--line)" : (this.options.color?.(frame) ?? cssColor(frame.name, isDark()));
  }

  private draw(): void {
    const { path, matches } = this.options;
    [this.boxes, this.elements] = [new Map(), new Map()];
    let deepest = 0;
    const elements = layOut(path, this.selected).map((box) => {
      const { frame, depth, left, width, narrower } = box;
      const row = narrower ? depth + 1 : depth;
      const element = document.createElement("div");
      element.style.cssText = `top:${row * ROW_HEIGHT}px;left:${100 * left}%;width:${100 * width}%`;
      element.className = narrower ? "narrower" : "frame";
      this.boxes.set(element, box);
      deepest = Math.max(deepest, row);
      if (width > NARROWEST_NAMED)
        element.textContent = narrower ? `${count(narrower.count)} more` : frame.name;
      if (narrower) return element;
      element.style.background = this.color(box);
      if (depth < path.length - 1) element.classList.add("caller");
      if (matches) element.classList.add(matches(frame) ? "match" : "faded");
      this.elements.set(frame, element);
      return element;
    });
    fill(this.element, elements);
    this.element.style.height = `${(deepest + 1) * ROW_HEIGHT}px`;
    this.mark(true);
  }

  /** A screen reader is told only of the selected frame, as the keys lead to all the others. */
  private mark(isSelected: boolean): HTMLElement | undefined {
    const frame = this.selected.at(-1);
    const element = frame && this.elements.get(frame);
    if (!frame || !element) return undefined;
    element.classList.toggle("selected", isSelected);
    element.role = isSelected ? "treeitem" : null;
    element.ariaLabel = isSelected ? `${frame.name}: ${this.options.format(frame.total)}` : null;
    this.element.ariaActiveDescendantElement = isSelected ? element : null;
    return element;
  }

  private select(path: F[]): void {
    this.mark(false);
    this.selected = path;
    if (!this.mark(true)) this.draw();
    this.options.select?.(path);
  }

  private widen(path: F[]): void {
    hideTooltip();
    handsOnFocus = document.activeElement === this.element;
    this.options.widen(path);
  }

  private click(event: MouseEvent): void {
    const box = this.boxes.get(event.target);
    if (!box || event.detail > 1) return;
    const path = pathOf(box);
    // Selecting may open a pane and so move the frames. A double-click is for the frame that its first click met.
    const widenIfSecond = (second: MouseEvent) => {
      if (second.detail !== 2 || !this.element.isConnected) return;
      second.preventDefault();
      this.widen(path);
    };
    addEventListener("mousedown", widenIfSecond, { once: true, capture: true });
    if (!box.narrower) this.select(path);
  }

  private press(event: KeyboardEvent): void {
    const { key } = event;
    if (key !== "Enter" && !key.startsWith("Arrow")) return;
    event.preventDefault();
    event.stopPropagation();
    const from = this.selected.length > 0 ? this.selected : this.options.path;
    if (key === "Enter") this.widen(from);
    else this.move(moved(from, key));
  }

  private move(path: F[] | undefined): void {
    // Beside the widened frame and its callers, nothing is drawn.
    if (!path || this.options.path.some((frame, depth) => depth < path.length && path[depth] !== frame))
      return;
    this.select(path);
    const element = this.mark(true);
    element?.scrollIntoView({ block: "nearest" });
    const box = this.boxes.get(element ?? null);
    if (!element || !box || this.options.select) return;
    // No pane tells of the frame, so its tooltip does.
    const { left, bottom } = element.getBoundingClientRect();
    this.describe(new MouseEvent("", { clientX: left, clientY: bottom }), box);
    this.element.addEventListener("blur", hideTooltip, { once: true });
  }

  private hover(event: PointerEvent): void {
    const box = this.boxes.get(event.target);
    if (box) this.describe(event, box);
    else hideTooltip();
  }

  private describe(at: MouseEvent, box: Box<F>): void {
    const { path, format, about } = this.options;
    const figure = (value: number) => `${format(value)} (${percent(value, path[0]?.total ?? 0)})`;
    const { frame, narrower } = box;
    if (narrower) {
      const advice = h("p.faint", {}, "A double-click widens their caller, and the arrow keys reach each.");
      const title = `${count(narrower.count)} too narrow to draw`;
      showTooltip(at, h("h3", {}, title), pairs([["Total", figure(narrower.total)]]), advice);
      return;
    }
    showTooltip(
      at,
      h("h3", {}, h("span.swatch", { style: `background:${this.color(box)}` }), frame.name),
      pairs([["Total", figure(frame.total)], ["Self", figure(frame.own)], ...(about?.(frame) ?? [])]),
    );
  }
}

export function flameGraph<F extends Frame<F>>(options: FlameOptions<F>): HTMLElement {
  return new FlameGraph(options).element;
}
