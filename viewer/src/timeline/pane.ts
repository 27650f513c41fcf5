// The pane below the timeline.

import { button, type Child, h, Loader, reason } from "../dom";
import { splitter } from "../widgets/splitter";

export class Pane {
  private readonly content = new Loader(h("div.content"));
  readonly element: HTMLElement;
  /** It goes just above the pane. */
  readonly bar: HTMLElement;

  constructor(dismiss: () => void) {
    const parts = [button("×", "Close", dismiss), this.content.parent];
    this.element = h("aside.pane", { hidden: true, ariaLabel: "Details" }, parts);
    this.bar = splitter(this.element, { edge: "top", key: "pane", label: "Height of the details" });
    this.bar.hidden = true;
  }

  show(load: (isCurrent: () => boolean) => Promise<Child | Child[]>): void {
    const failure = (error: unknown) =>
      h(
        "p.notice",
        {},
        `${reason(error)} `,
        button("Try again", "Ask for the details again", () => this.show(load)),
      );
    this.element.hidden = this.bar.hidden = false;
    void this.content.show((isCurrent) => load(isCurrent).catch(failure));
  }

  hide(): void {
    this.content.cancel();
    this.content.parent.replaceChildren();
    this.element.hidden = this.bar.hidden = true;
  }
}
