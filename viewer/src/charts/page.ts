// What the views that are one scrolling page of cards have in common.

import { type Child, h, Loader } from "../dom";
import * as state from "../state";
import { showTable } from "../tables/show";
import type { Context, View } from "../view";

export abstract class CardsView implements View {
  readonly element = h("div.overview", { onscroll: () => this.noteScroll() });
  private readonly content = new Loader(this.element);

  /** The address holds how far the page is scrolled, under `scrollKey`. */
  constructor(
    protected readonly context: Context,
    private readonly scrollKey: string,
  ) {}

  protected abstract load(): Promise<Child[]>;

  private noteScroll(): void {
    if (this.element.ariaBusy !== "true" && !this.element.inert)
      state.set(this.scrollKey, Math.round(this.element.scrollTop) || undefined);
  }

  restore(): void {
    const [top = 0] = state.numbers(this.scrollKey);
    void this.content.show(() => this.load()).then(() => this.element.scrollTo({ top }));
  }

  /** Changes the address in a way that Back undoes, and shows what it then says. */
  protected go(settings: Record<string, string | number | number[] | undefined>): void {
    state.checkpoint();
    for (const [key, value] of Object.entries(settings)) state.set(key, value);
    this.restore();
  }
}

export function card(title: string, about: Child, ...content: (Child | Child[])[]): HTMLElement {
  return h("section.card", {}, h("h2", {}, title, about && h("span.faint", {}, about)), ...content);
}

/** A title that ends in `#` is that of a column of numbers. */
export function plainTable(titles: string[], rows: (Child | Child[])[][]): HTMLTableElement {
  const isNumeric = (at: number) => titles[at]?.endsWith("#");
  const heading = (title: string, at: number) =>
    h(isNumeric(at) ? "th.numeric" : "th", {}, title.replace(/#$/, ""));
  const cell = (content: Child | Child[], at: number) =>
    h(isNumeric(at) ? "td.numeric" : "td.text", {}, content);
  return h(
    "table.plain",
    {},
    h("thead", {}, h("tr", {}, titles.map(heading))),
    h(
      "tbody",
      {},
      rows.map((row) => h("tr", {}, row.map(cell))),
    ),
  );
}

export function colorSwatch(color: string): HTMLElement {
  return h("span.swatch", { style: `background:${color}` });
}

export function link(text: string, onclick: () => void): HTMLElement {
  return h("button.link", { type: "button", onclick }, text);
}

export function tableLink(context: Context, name: string): HTMLElement {
  return link(`the table ${name}`, () => showTable(context, name));
}
