// The tables of `perfloom table`.

import { type Listing, ROWS_PER_PAGE, type Sorting, type TableEntry, type TablePage } from "../data/types";
import { button, type Child, fill, h, Loader, notice } from "../dom";
import { count } from "../format";
import * as state from "../state";
import type { Context, View } from "../view";
import { download, grid } from "../widgets/grid";
import { failure } from "../widgets/retry";
import { keepScroll } from "../widgets/scroll-memory";
import { SearchBox } from "../widgets/search-box";
import { splitter } from "../widgets/splitter";
import { columnsOf } from "./columns";
import { chooseTable } from "./show";

export class TablesView implements View {
  private readonly list = h("nav.side", { ariaLabel: "Tables" });
  private readonly title = h("h2");
  private readonly box = new SearchBox({
    key: "filter",
    label: "Find rows",
    onChange: () => this.turnTo(0),
    onEnter: () => this.restore(),
  });
  private readonly metrics: HTMLSelectElement;
  private readonly controls = h("span.pager");
  private readonly content = new Loader(h("div.rows"));
  readonly element: HTMLElement;
  /** By name, once the source has told. */
  private sizes: Record<string, number> | undefined;
  private isCounting = false;

  constructor(private readonly context: Context) {
    const onchange = () => {
      state.set("table-metric", this.metrics.value);
      this.turnTo(0);
    };
    const options = context.scene.metrics.map(({ name }) => h("option", { value: name }, name));
    const all = h("option", { value: "" }, "All metrics");
    this.metrics = h("select", { ariaLabel: "Metric", hidden: true, onchange }, all, options);
    const toolbar = h("div.toolbar", {}, this.title, this.box.element, this.metrics, this.controls);
    const divider = splitter(this.list, {
      edge: "right",
      key: "list-width",
      label: "Width of the list of tables",
    });
    this.element = h(
      "div.tables",
      {},
      this.list,
      divider,
      h("section.table-page", {}, toolbar, this.content.parent),
    );
  }

  press(key: string): boolean {
    if (key === "/") this.box.focus();
    else if (key === "Escape") this.box.clear();
    else return false;
    return true;
  }

  private get table(): TableEntry | undefined {
    const { tables } = this.context.scene;
    return tables.find(({ name }) => name === state.get("table")) ?? tables[0];
  }

  restore(): void {
    void this.show();
  }

  private async show(): Promise<void> {
    const { table } = this;
    if (!table) return;
    this.showList();
    this.box.restore();
    this.metrics.value = state.get("table-metric") ?? "";
    fill(this.title, table.name, h("span.faint", { title: table.about }, table.about));
    let pane: HTMLElement | undefined;
    await this.content.show(async (isCurrent) => {
      const [column, descending] = state.numbers("sort");
      const sorting = column === undefined ? undefined : { column, descending: descending === 1 };
      const listing = { sorting, text: this.box.text, metric: state.get("table-metric") ?? "" };
      const offset = state.numbers("row")[0] ?? 0;
      try {
        if (table.withheld) {
          fill(this.controls);
          return notice(
            `This table has too many rows for a page. Run: perfloom table ${table.name} INPUT --format csv`,
          );
        }
        const page = await this.context.source.table(table.name, listing, offset);
        if (!isCurrent()) return [];
        this.metrics.hidden = !page.columns.includes("metric") || this.context.scene.metrics.length < 2;
        fill(this.controls, this.pager(page, offset), this.saver(table.name, page, listing));
        const rows = grid(columnsOf(this.context, page), page.rows, sorting, (by) => void this.sort(by));
        const nothing = page.all === 0 ? "This profile has nothing for this table." : "No row matches.";
        pane = h("div.scroll", {}, rows, page.total === 0 && notice(nothing));
        return [this.cutNotice(table.name, page), pane];
      } catch (error) {
        if (isCurrent()) fill(this.controls);
        return failure(error, () => this.restore());
      }
    });
    if (pane?.isConnected) keepScroll(pane, "table-at");
    void this.countRows();
  }

  /** It comes after a table's rows, as a server makes every table to count them. */
  private async countRows(): Promise<void> {
    if (this.sizes || this.isCounting) return;
    this.isCounting = true;
    // Without the counts all tables stay listed, and the next table that is shown asks again.
    this.sizes = await this.context.source.tableSizes().catch(() => undefined);
    this.isCounting = false;
    if (this.sizes) this.showList();
  }

  private showList(): void {
    const link = ({ name, about }: TableEntry) => {
      const onclick = () => {
        chooseTable(name);
        this.restore();
        this.list.querySelector<HTMLElement>("[aria-current]")?.focus();
      };
      return h(
        "button",
        { title: about, ariaCurrent: name === this.table?.name ? "page" : null, onclick },
        name,
      );
    };
    const { tables } = this.context.scene;
    const empty = tables.filter(({ name }) => this.sizes?.[name] === 0);
    const open = this.list.querySelector("details")?.open || empty.some((table) => table === this.table);
    const aside = h("details", { open }, h("summary", {}, `${empty.length} empty`), empty.map(link));
    fill(this.list, tables.filter((table) => !empty.includes(table)).map(link), empty.length > 0 && aside);
  }

  /** Takes the position from the pane itself, which tells the address of a scroll only at the next frame. */
  private scrolled(): [top: number, left: number] {
    const pane = this.content.parent.querySelector(".scroll");
    return [Math.round(pane?.scrollTop ?? 0), Math.round(pane?.scrollLeft ?? 0)];
  }

  private async sort({ column, descending }: Sorting): Promise<void> {
    state.set("sort", [column, Number(descending)]);
    state.set("row", undefined);
    state.set("table-at", this.scrolled());
    await this.show();
    this.content.parent.querySelectorAll<HTMLElement>("th button")[column]?.focus({ preventScroll: true });
  }

  private turnTo(offset: number): void {
    state.set("row", offset || undefined);
    state.set("table-at", [0, this.scrolled()[1]]);
    this.restore();
  }

  private pager({ rows, total, all, held = all }: TablePage, offset: number): Child[] {
    const turn = (text: string, title: string, to: number) =>
      Object.assign(
        button(text, title, () => this.turnTo(to)),
        { disabled: to < 0 || to >= total },
      );
    const among = total < held ? `, among ${count(held)}` : "";
    return [
      total > 0 &&
        h("span.faint", {}, `${count(offset + 1)}–${count(offset + rows.length)} of ${count(total)}${among}`),
      turn("‹", "Previous rows", offset - ROWS_PER_PAGE),
      turn("›", "Next rows", offset + ROWS_PER_PAGE),
    ];
  }

  private saver(name: string, { all, held = all }: TablePage, listing: Listing): HTMLElement {
    const file = held < all ? `${name}.first-${held}-of-${all}-rows.csv` : `${name}.csv`;
    const save = () =>
      this.context.source.csv(name, listing).then((blob) => download(blob, file), this.context.complain);
    return button("Download CSV", "Save the rows that are listed, in their order, with plain numbers", save);
  }

  private cutNotice(name: string, { all, held = all }: TablePage): Child {
    const text = `This file holds the first ${count(held)} of ${count(all)} rows, and only those are sorted, searched and downloaded. For all, run: perfloom table ${name} INPUT`;
    return held < all && h("p.rest", {}, text);
  }
}
