// The names at the left. Only those on the screen exist as elements.

import { h } from "../dom";
import type { Placed } from "./layout";

/** Deeper levels are indented less and less, so that their names keep most of the room. */
function indent(depth: number): number {
  return 6 + 13 * Math.min(depth, 3) + 6 * Math.max(0, Math.min(depth, 8) - 3);
}

export class Labels {
  readonly element = h("div.labels", { role: "tree", ariaLabel: "Tracks" });
  private made = new Map<Placed, HTMLElement>();

  constructor(
    private readonly toggle: (position: number) => void,
    private readonly stretch: (position: number) => void,
  ) {}

  show(places: Placed[]): void {
    if (places.length === this.made.size && places.every((place) => this.made.has(place))) return;
    const focused = [...this.made].find(([, label]) => label === document.activeElement)?.[0].position;
    const kept = new Map(places.map((place) => [place, this.made.get(place) ?? this.label(place)]));
    // Those that stay are not touched, so scrolling lays out only the few that come in.
    for (const [place, label] of this.made) if (!kept.has(place)) label.remove();
    let next = this.element.firstChild;
    for (const [{ position }, label] of kept) {
      if (label === next) next = label.nextSibling;
      else this.element.insertBefore(label, next);
      if (position === focused) label.focus({ preventScroll: true });
    }
    this.made = kept;
  }

  private label({ lane, position, top, height, isFolded, rows, content, holder }: Placed): HTMLElement {
    const folds = isFolded !== undefined;
    const stretch = (click: Event) => {
      click.stopPropagation();
      this.stretch(position);
    };
    const isSqueezed = rows.fit === "squeezed";
    const depth = holder ? holder.lane.depth + 1 : lane.depth;
    const title = isSqueezed ? "Show all rows at full height" : "Make the lower rows thin";
    const label = h(
      `div.label.${lane.kind}`,
      {
        role: "treeitem",
        ariaLevel: String(depth + 1),
        ariaExpanded: folds ? String(!isFolded) : null,
        title: content === lane ? lane.name : `${lane.name}, folded to ${content.name}`,
        style: `top:${top}px;height:${height}px;padding-left:${indent(depth)}px`,
      },
      h(
        "span.caption",
        {},
        h("span.name", {}, lane.name),
        lane.note && h("span.note", {}, lane.note),
        (isSqueezed || rows.fit === "stretched") &&
          h("button.link.note", { title, onclick: stretch }, `${lane.rows} rows ${isSqueezed ? "+" : "−"}`),
      ),
    );
    if (folds) {
      label.tabIndex = 0;
      label.onclick = () => this.toggle(position);
      label.onkeydown = ({ key, target }) => {
        if (key === "Enter" && target === label) label.click();
      };
    }
    return label;
  }
}
