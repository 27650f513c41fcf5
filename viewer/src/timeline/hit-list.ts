// The hits of a search, ranked by length, beside the timeline.

import { type Found, HITS_PER_PAGE, type Hit, type Lane } from "../data/types";
import { button, fill, h } from "../dom";
import { count, duration, instant } from "../format";
import { splitter } from "../widgets/splitter";
import { swatch } from "../widgets/tooltip";
import { abridged } from "./fields";
import { trackName } from "./filter";

export interface ListReactions {
  choose(hit: Hit): void;
  /** To the page after the `skipped` longest hits. */
  turn(skipped: number): void;
  close(): void;
}

export class HitList {
  private readonly title = h("h2");
  private readonly previous = button("‹", "Longer hits", () =>
    this.reactions.turn(this.skipped - HITS_PER_PAGE),
  );
  private readonly next = button("›", "Shorter hits", () =>
    this.reactions.turn(this.skipped + HITS_PER_PAGE),
  );
  private readonly pager = h("span.choices", {}, this.previous, this.next);
  private readonly list = h("div.scroll", { role: "listbox", ariaLabel: "Hits", tabIndex: 0 });
  readonly element = h(
    "aside.hits",
    { hidden: true },
    h(
      "div.heading",
      {},
      this.title,
      this.pager,
      button("×", "Close the list", () => this.reactions.close()),
    ),
    this.list,
  );
  /** It goes just before the list. */
  readonly bar = splitter(this.element, {
    edge: "left",
    key: "hits-pane",
    label: "Width of the list of hits",
  });
  private found: Found | undefined;
  private skipped = 0;
  private marked = -1;

  constructor(
    private readonly lanes: Lane[],
    private readonly reactions: ListReactions,
  ) {
    this.list.onkeydown = (event) => {
      const by = { ArrowUp: -1, ArrowDown: 1 }[event.key];
      if (!by) return;
      event.preventDefault();
      event.stopPropagation();
      const hit = this.found?.hits[Math.max(0, this.marked + by)];
      if (hit) reactions.choose(hit);
    };
  }

  private entry(hit: Hit, position: number): HTMLElement {
    const length = hit.end - hit.start;
    const where = `${instant(hit.start, Math.max(length / 10, 1000))} on ${trackName(this.lanes, hit.lane)}`;
    return h(
      "div.hit",
      { role: "option", onclick: () => this.reactions.choose(hit) },
      h("span.faint.numeric", {}, count(this.skipped + position + 1)),
      h("span.name", { title: abridged(hit.name) }, swatch(hit.name), abridged(hit.name)),
      h("span.numeric", {}, duration(length)),
      h("span.faint.where", { title: where }, where),
    );
  }

  /** `found` has the hits after the `skipped` longest. Without it the list is hidden. */
  show(found: Found | undefined, skipped: number, current: Hit | undefined): void {
    this.element.hidden = this.bar.hidden = !found;
    if (found && found !== this.found) {
      const { total, hits } = found;
      this.skipped = skipped;
      const part = hits.length < total ? `${count(skipped + 1)} to ${count(skipped + hits.length)} of ` : "";
      this.title.textContent = part ? `Longest: ${part}${count(total)}` : "Longest first";
      this.pager.hidden = !part;
      [this.previous.disabled, this.next.disabled] = [skipped === 0, skipped + hits.length >= total];
      fill(
        this.list,
        hits.map((hit, position) => this.entry(hit, position)),
      );
      this.list.scrollTo(0, 0);
    }
    this.found = found;
    this.list.querySelector("[aria-selected]")?.removeAttribute("aria-selected");
    this.marked = found && current ? found.hits.indexOf(current) : -1;
    const entry = this.list.children[this.marked];
    entry?.setAttribute("aria-selected", "true");
    entry?.scrollIntoView({ block: "nearest" });
  }
}
