// The bar between two panes, which resizes one of them by pointer or by the arrow keys.

import { drag, h } from "../dom";
import * as state from "../state";

const KEY_STEP = 24;

/** Neither the pane nor what lies beside it gets smaller than this many pixels. */
const SMALLEST = 60;

export interface SplitterOptions {
  /** The pane's edge at which the bar lies. */
  edge: "left" | "right" | "top";
  /** The key of the address that keeps the size. */
  key: string;
  label: string;
}

/** `pane` and the bar must be neighbours in a flex box. A double-click gives the pane its usual size again. */
export function splitter(pane: HTMLElement, { edge, key, label }: SplitterOptions): HTMLElement {
  const isUpright = edge !== "top";
  const length = (element: HTMLElement | null) =>
    (isUpright ? element?.offsetWidth : element?.offsetHeight) ?? 0;
  const growth = edge === "right" ? 1 : -1;
  const apply = (size: number | undefined) => {
    // A link may be opened in a smaller window than it was copied from.
    pane.style.flex = size === undefined ? "" : `0 0 min(${size}px, 100% - ${SMALLEST}px)`;
    bar.ariaValueNow = size === undefined ? null : String(size);
  };
  const resize = (wanted: number | undefined) => {
    const size =
      wanted && Math.round(Math.max(SMALLEST, Math.min(wanted, length(pane.parentElement) - SMALLEST)));
    state.set(key, size);
    apply(size);
  };
  const onpointerdown = (down: PointerEvent) => {
    const size = length(pane);
    const moved = (at: PointerEvent) => (isUpright ? at.clientX - down.clientX : at.clientY - down.clientY);
    drag(down, (at) => resize(size + growth * moved(at) || SMALLEST));
  };
  const onkeydown = (event: KeyboardEvent) => {
    const way = (isUpright ? ["ArrowLeft", "ArrowRight"] : ["ArrowUp", "ArrowDown"]).indexOf(event.key);
    if (way < 0) return;
    event.preventDefault();
    event.stopPropagation();
    resize(length(pane) + growth * (way === 0 ? -KEY_STEP : KEY_STEP));
  };
  const bar = h("div.splitter", {
    role: "separator",
    tabIndex: 0,
    ariaLabel: label,
    ariaOrientation: isUpright ? "vertical" : "horizontal",
    onpointerdown,
    onkeydown,
    ondblclick: () => resize(undefined),
  });
  apply(state.numbers(key)[0]);
  return bar;
}
