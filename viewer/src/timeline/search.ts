// The search box. Names that do not match fade at once; the hits come from the whole run.

import type { Found, Hit } from "../data/types";
import { button, h, reason } from "../dom";
import { count } from "../format";
import * as state from "../state";
import type { Context } from "../view";
import { HitList } from "./hit-list";
import type { Selection } from "./selection";
import type { Stage } from "./stage";

const TYPING_PAUSE_MS = 200;
const RETRY_MS = 2000;

/** A page of hits, which is stepped through in order of time. */
interface Result {
  found: Found;
  inOrder: Hit[];
}

function natural(key: string): number | undefined {
  const [value] = state.numbers(key);
  return value !== undefined && Number.isInteger(value) && value >= 0 ? value : undefined;
}

export class Search {
  readonly box = h("input", {
    type: "search",
    placeholder: "Search the whole run",
    ariaLabel: "Search",
    spellcheck: false,
  });
  private readonly deep = h("input", { type: "checkbox", onchange: () => this.changed(0) });
  private readonly status = h("output.faint");
  private readonly listSwitch = button("List", "List the hits, the longest first", () => this.toggleList());
  private readonly steps = h(
    "span.choices",
    { hidden: true },
    button("‹", "Previous hit", () => this.step(-1)),
    button("›", "Next hit", () => this.step(1)),
    this.listSwitch,
  );
  readonly element = h(
    "div.search",
    {},
    this.box,
    h("label", {}, this.deep, "in attributes"),
    this.steps,
    this.status,
  );
  readonly list: HitList;
  /** The request under way, or the one that gave `result`. */
  private request: Promise<void> | undefined;
  private result: Result | undefined;
  private skipped = 0;
  private timer: number | undefined;

  constructor(
    private readonly context: Context,
    private readonly stage: Stage,
    private readonly selection: Selection,
  ) {
    this.list = new HitList(context.scene.lanes, {
      choose: (hit) => this.go(this.result?.inOrder.indexOf(hit) ?? -1),
      turn: (skipped) => this.turn(skipped),
      close: () => this.toggleList(),
    });
    this.box.oninput = () => this.changed(TYPING_PAUSE_MS);
    this.box.onkeydown = (event) => {
      if (event.key === "Enter") void this.step(event.shiftKey ? -1 : 1);
      if (event.key !== "Escape") return;
      event.preventDefault();
      this.clear();
      stage.plot.focus({ preventScroll: true });
    };
  }

  restore(): void {
    const [text, deep, skipped] = [state.get("find") ?? "", state.get("deep") === "1", natural("skip") ?? 0];
    if (text === this.box.value && deep === this.deep.checked && skipped === this.skipped) {
      this.tell();
    } else {
      [this.box.value, this.deep.checked, this.skipped] = [text, deep, skipped];
      this.forget();
      this.start();
    }
  }

  clear(): void {
    this.box.value = "";
    this.changed(0);
  }

  private forget(): void {
    clearTimeout(this.timer);
    [this.request, this.result, this.status.value] = [undefined, undefined, ""];
    // Tiles know only names, so they cannot tell what matches by an attribute.
    this.stage.query = this.deep.checked ? "" : this.box.value;
    this.stage.repaint();
    this.tell();
  }

  private changed(delay: number): void {
    this.skipped = 0;
    state.set("find", this.box.value);
    state.set("deep", this.deep.checked ? 1 : undefined);
    for (const key of ["hit", "skip"]) state.set(key, undefined);
    this.forget();
    this.timer = setTimeout(() => this.start(), delay);
  }

  /** The list keeps its page, and so its buttons their focus, until the next has come. */
  private turn(skipped: number): void {
    this.skipped = Math.max(0, skipped);
    state.set("skip", this.skipped || undefined);
    state.set("hit", undefined);
    this.start();
  }

  private start(): void {
    clearTimeout(this.timer);
    if (!this.box.value) return;
    this.status.value = "Searching…";
    const arrived = (found: Found) => {
      if (this.request !== own) return;
      const inOrder = found.hits.toSorted((a, b) => a.start - b.start || a.lane - b.lane || a.row - b.row);
      this.result = { found, inOrder };
      this.tell();
    };
    const failed = (error: unknown) => {
      if (this.request !== own) return;
      this.forget();
      [this.status.value, this.status.title] = ["No answer. Trying again…", reason(error)];
      this.timer = setTimeout(() => this.retry(), RETRY_MS);
    };
    const { source } = this.context;
    const own = source.search(this.box.value, this.deep.checked, this.skipped).then(arrived, failed);
    this.request = own;
  }

  /** While another view is shown, it waits for the timeline to come back. */
  private retry(): void {
    if (this.element.isConnected) this.start();
    else this.box.value = "";
  }

  private tell(): void {
    const isListed = state.get("list") !== undefined;
    const current = natural("hit");
    const hit = this.result?.inOrder[current ?? -1];
    const found = this.result?.found;
    [this.steps.hidden, this.listSwitch.ariaPressed] = [!found?.total, String(isListed)];
    this.list.show(isListed && found?.total ? found : undefined, this.skipped, hit);
    if (!found) return;
    const { total, hits } = found;
    const which = this.skipped > 0 ? `${hits.length} of ` : `the ${hits.length} longest of `;
    const position = hit ? `${(current ?? 0) + 1} of ${hits.length < total ? which : ""}` : "";
    this.status.value = total > 0 ? `${position}${count(total)} ${total > 1 ? "hits" : "hit"}` : "No hits";
    this.status.title = "";
  }

  private toggleList(): void {
    state.set("list", state.get("list") === undefined ? 1 : undefined);
    this.tell();
  }

  private async step(by: number): Promise<void> {
    if (!this.request) this.start();
    if (!this.result) await this.request;
    const length = this.result?.inOrder.length;
    if (length) this.go(((natural("hit") ?? Math.min(0, -by)) + by + length) % length);
  }

  /** `position` is in order of time. */
  private go(position: number): void {
    const hit = this.result?.inOrder[position];
    if (!hit) return;
    state.set("hit", position);
    this.tell();
    this.selection.bar(hit);
    this.stage.reveal(hit);
  }
}
