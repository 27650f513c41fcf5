// A call tree as a table whose rows unfold. Only the rows in sight are on the page, so it may have any number.

import type { Sorting } from "../data/types";
import { fill, h } from "../dom";
import { baseName, percent } from "../format";
import * as state from "../state";
import { heading } from "../widgets/grid";
import { keepScroll } from "../widgets/scroll-memory";
import type { Coloring } from "./colors";
import { type CallNode, type CallTree, lineage } from "./tree";
import type { Unfolded } from "./unfolded";

/** As the style sheet has them, in pixels. */
const ROW_HEIGHT = 24;
const HEADING_HEIGHT = 29;

const ROWS_BEYOND_SIGHT = 12;
const INDENT = 14;

/** In characters, as in `1023 MiB`. */
const SHORTEST_FIGURE = 8;

/** Indentation takes at most this share of the column of names. */
const MOST_INDENT_SHARE = 0.4;

export interface OutlineOptions {
  tree: CallTree;
  /** Its children are the first level. */
  top: CallNode;
  title: string;
  /** What is said if there are no rows. */
  whenEmpty: string;
  /** The key of the address for the position of its scroll bar. */
  scrollKey: string;
  unfolded: Unfolded;
  colors: Coloring;
  selected: CallNode;
  matches?: ((node: CallNode) => boolean) | undefined;
  /** Whether a node is listed at all. */
  lists?: ((node: CallNode) => boolean) | undefined;
  select(node: CallNode): void;
  link(node: CallNode): HTMLElement;
}

export class Outline {
  private readonly head = h("thead");
  private readonly body = h("tbody");
  private readonly table = h(
    "table.grid.outline",
    { role: "treegrid", tabIndex: 0, onkeydown: (event) => this.press(event) },
    this.head,
    this.body,
  );
  /** It is as tall as all rows, and the table lies in it where its rows belong. */
  private readonly extent = h("div.extent", {}, this.table);
  private readonly emptiness: HTMLElement;
  readonly element = h("div.scroll.outline-pane", { onscroll: () => this.draw() }, this.extent);
  private selected: CallNode;
  private listed: CallNode[] = [];
  private rows = new Map<CallNode, HTMLElement>();

  constructor(private readonly options: OutlineOptions) {
    this.selected = options.selected;
    this.emptiness = h("p.notice", {}, options.whenEmpty);
    this.element.append(this.emptiness);
    this.table.ariaLabel = options.title;
    // A count shows all its digits, so the total says how wide a column must be.
    const { format, root } = options.tree;
    this.table.style.setProperty("--digits", String(Math.max(SHORTEST_FIGURE, format(root.total).length)));
    this.showHeadings();
    this.list();
  }

  /** Call it once the element is on the page. */
  start(): void {
    if (!keepScroll(this.element, this.options.scrollKey)) this.revealSelected("center");
    this.draw();
    const observer = new ResizeObserver(() =>
      this.element.isConnected ? this.draw() : observer.disconnect(),
    );
    observer.observe(this.element);
  }

  private get sorting(): Sorting {
    const [column = this.options.tree.shape === "bottom-up" ? 2 : 1, descending = 1] = state.numbers("order");
    return { column, descending: descending === 1 };
  }

  private showHeadings(): void {
    const sort = ({ column, descending }: Sorting) => {
      state.set("order", [column, Number(descending)]);
      this.showHeadings();
      this.list();
      this.head.querySelectorAll("button")[column]?.focus({ preventScroll: true });
    };
    const columns = [this.options.title, "Total", "Self"].map((title, at) => ({ title, isNumeric: at > 0 }));
    fill(
      this.head,
      h(
        "tr",
        {},
        columns.map((column, at) => heading(column, at, this.sorting, sort)),
      ),
    );
  }

  private list(): void {
    const { top, unfolded, lists = () => true } = this.options;
    const { column, descending } = this.sorting;
    const compare = (a: CallNode, b: CallNode) =>
      column === 0 ? a.name.localeCompare(b.name) : (column === 2 && a.own - b.own) || a.total - b.total;
    const lastFirst = ({ children }: CallNode) =>
      children
        .filter(lists)
        .sort((a, b) => (descending ? compare(b, a) : compare(a, b)))
        .reverse();
    const pending = lastFirst(top);
    this.listed = [];
    for (let node = pending.pop(); node; node = pending.pop()) {
      this.listed.push(node);
      if (unfolded.has(node)) for (const child of lastFirst(node)) pending.push(child);
    }
    this.rows.clear();
    this.emptiness.hidden = this.listed.length > 0;
    this.table.ariaRowCount = String(this.listed.length);
    this.extent.style.height = `${HEADING_HEIGHT + this.listed.length * ROW_HEIGHT}px`;
    this.draw();
  }

  private draw(): void {
    const { scrollTop, clientHeight } = this.element;
    const [from, to] = [
      Math.floor(scrollTop / ROW_HEIGHT),
      Math.ceil((scrollTop + clientHeight) / ROW_HEIGHT),
    ];
    const first = Math.max(0, from - ROWS_BEYOND_SIGHT);
    const near = this.listed.slice(first, to + ROWS_BEYOND_SIGHT);
    const rows = new Map(near.map((node) => [node, this.rows.get(node) ?? this.row(node)]));
    const isSame = rows.size === this.body.childElementCount && near.every((node) => this.rows.has(node));
    this.rows = rows;
    if (!isSame) fill(this.body, [...rows.values()]);
    this.extent.style.paddingTop = `${first * ROW_HEIGHT}px`;

    // Where the rows in sight are too deep for their names, they move left and closer together, and show their levels.
    const levels = this.listed.slice(from, to).map((node) => this.level(node));
    const [least, most] = [Math.min(...levels), Math.max(0, ...levels)];
    const room = Math.max(INDENT, (this.head.querySelector("th")?.offsetWidth ?? 0) * MOST_INDENT_SHARE);
    const base = most * INDENT > room ? least : 0;
    this.table.style.setProperty("--base", String(base));
    this.table.style.setProperty("--indent", `${Math.min(INDENT, room / Math.max(1, most - base))}px`);
    this.table.classList.toggle("deep", most * INDENT > room);
  }

  private level(node: CallNode): number {
    return node.depth - this.options.top.depth - 1;
  }

  private row(node: CallNode): HTMLElement {
    const { tree, unfolded, colors, matches, link } = this.options;
    const { scope, site } = node.family;
    const value = (cost: number) =>
      h(
        "td.numeric.share",
        { style: `--share:${percent(cost, tree.root.total)}`, title: tree.format(cost) },
        cost === 0 ? [] : [tree.format(cost), h("span.part", {}, percent(cost, tree.root.total))],
      );
    const toggle = (event: Event) => {
      event.stopPropagation();
      this.unfold(node, !unfolded.has(node));
    };
    const where = node.isFunction && (site?.line ? `${baseName(site.path)}:${site.line}` : scope.module);
    const name = h(
      "div",
      { style: `--level:${this.level(node)}` },
      h("span.level", {}, String(this.level(node) + 1)),
      h("span.twisty", { onclick: toggle, ondblclick: (event) => event.stopPropagation() }),
      node.isFunction && h("span.swatch", { style: `background:${colors.of(node)}` }),
      h(node.isFunction ? "span.name" : "span.name.lexical", { title: node.name }, node.name),
      this.isInlined(node) && h("span.tag", {}, "inlined"),
      where && h("span.faint.where", {}, where),
      node.isFunction && link(node),
    );
    const properties = {
      ariaExpanded: node.children.length > 0 ? String(unfolded.has(node)) : null,
      ariaLevel: String(this.level(node) + 1),
      ariaSelected: String(node === this.selected),
      onclick: () => this.select(node),
      ondblclick: toggle,
    };
    const row = h("tr", properties, h("td.scope", {}, name), value(node.total), value(node.own));
    row.classList.toggle("hot", tree.isHot(node));
    row.classList.toggle("match", matches?.(node) ?? false);
    return row;
  }

  private isInlined({ data, context, isFunction }: CallNode): boolean {
    return isFunction && context !== undefined && data.relation(context) === "inlined";
  }

  private unfold(node: CallNode, unfolds: boolean): void {
    if (!unfolds && node !== this.selected && lineage(this.selected).includes(node)) this.select(node);
    this.options.unfolded.set(node, unfolds);
    this.list();
  }

  private select(node: CallNode | undefined): void {
    if (!node || node === this.options.top) return;
    this.options.select(node);
    this.revealSelected("nearest");
  }

  /** Shows that `node` is selected, which may be in another outline. */
  mark(node: CallNode): void {
    this.selected = node;
    for (const [other, row] of this.rows) row.ariaSelected = String(other === node);
  }

  revealSelected(where: "center" | "nearest"): void {
    const top = this.listed.indexOf(this.selected) * ROW_HEIGHT;
    const { scrollTop, clientHeight } = this.element;
    const lowest = top + ROW_HEIGHT + HEADING_HEIGHT - clientHeight;
    if (top < 0 || (scrollTop >= lowest && scrollTop <= top)) return;
    this.element.scrollTop = where === "center" ? (top + lowest) / 2 : scrollTop > top ? top : lowest;
    this.draw();
  }

  private press(event: KeyboardEvent): void {
    if (event.target !== this.table) return;
    const { selected, listed } = this;
    const at = listed.indexOf(selected);
    const page = Math.floor(this.element.clientHeight / ROW_HEIGHT) - 2;
    const go = (to: number) => () => this.select(listed[Math.max(0, Math.min(to, listed.length - 1))]);
    const isUnfolded = this.options.unfolded.has(selected) && selected.children.length > 0;
    const actions: Record<string, () => void> = {
      ArrowDown: go(at + 1),
      ArrowUp: go(at - 1),
      PageDown: go(at + page),
      PageUp: go(at - page),
      Home: go(0),
      End: go(listed.length - 1),
      ArrowRight: isUnfolded || at < 0 ? go(at + 1) : () => this.unfold(selected, true),
      ArrowLeft: () => (at >= 0 && isUnfolded ? this.unfold(selected, false) : this.select(selected.parent)),
      Enter: () => this.rows.get(selected)?.querySelector("a")?.click(),
    };
    actions[event.key]?.();
    if (event.key in actions) event.preventDefault();
  }
}
