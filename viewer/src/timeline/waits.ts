// The waits of one span, a page at a time. The one that is unfolded is the chosen one.

import { type Interval, type Item, WAITS_PER_PAGE, type Wait } from "../data/types";
import { button, type Child, h, Loader } from "../dom";
import { count, duration, instant } from "../format";
import type { Context } from "../view";
import { pairs } from "../widgets/tooltip";
import { type Follow, listed } from "./fields";

export interface WaitOptions {
  span: number;
  /** The wait at this time is chosen at first. */
  near: number | undefined;
  follow: Follow;
  choose(wait: Interval | undefined): void;
}

/** Calls `use` when `element` first takes up room on the page. */
function onceShown(element: HTMLElement, use: () => void): void {
  const observer = new ResizeObserver(() => {
    observer.disconnect();
    use();
  });
  observer.observe(element);
}

export function waitSection(context: Context, item: Item, options: WaitOptions): HTMLElement {
  const { span, near, follow, choose } = options;
  const list = new Loader(h("div.scroll"));
  const title = h("h3");
  const lastPage = item.waitPages.length;
  let page = item.waitPages.filter((start) => near !== undefined && start <= near).length;
  let chosen: number | undefined = near;

  const isChosen = ({ start, end }: Interval) =>
    chosen !== undefined && start <= chosen && (chosen < end || chosen === start);

  function entry(wait: Wait): HTMLElement {
    const { start, ready, end, fields } = wait;
    const queued = end > ready ? `, then ready for ${duration(end - ready)}` : "";
    const onclick = () => {
      const opens = !element.open;
      for (const other of list.parent.querySelectorAll<HTMLDetailsElement>(".wait[open]"))
        if (other !== element) other.open = false;
      chosen = opens ? start : undefined;
      choose(opens ? { start, end } : undefined);
    };
    const text = `${duration(ready - start)} from ${instant(start, (end - start) / 10)}${queued}`;
    const element = h(
      "details.wait",
      { open: isChosen(wait) },
      h("summary", { onclick }, text),
      pairs(listed(fields, follow)),
    );
    if (element.open) onceShown(element, () => list.parent.scrollTo(0, element.offsetTop));
    return element;
  }

  function turn(by: number, isFirst = false): void {
    page += by;
    const [first, all] = [page * WAITS_PER_PAGE, item.waitCount];
    const shown =
      lastPage > 0 ? `${count(first + 1)} to ${count(Math.min(all, first + WAITS_PER_PAGE))} of ` : "";
    title.textContent = `Waits (${shown}${count(all)})`;
    [previous.disabled, next.disabled] = [page === 0, page === lastPage];
    void list.show(async (): Promise<Child[]> => {
      const waits = page === 0 ? item.waits : await context.source.waits(span, page, item.start);
      const found = waits.find(isChosen);
      if (isFirst) choose(found && { start: found.start, end: found.end });
      list.parent.scrollTo(0, 0);
      return waits.map(entry);
    });
  }

  const previous = button("‹", "Earlier waits", () => turn(-1));
  const next = button("›", "Later waits", () => turn(1));
  turn(0, true);
  const pager = lastPage > 0 && h("span.choices", {}, previous, next);
  return h("section.waits", {}, h("div.heading", {}, title, pager), list.parent);
}
