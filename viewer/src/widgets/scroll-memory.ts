// Keeps how far a pane is scrolled in the address.

import * as state from "../state";

/** Call it once `pane` is on the page with its content. Returns whether the address had a position. */
export function keepScroll(pane: HTMLElement, key: string): boolean {
  const [top, left = 0] = state.numbers(key);
  if (top !== undefined) pane.scrollTo(left, top);
  pane.addEventListener("scroll", () => {
    if (pane.isConnected) state.set(key, [pane.scrollTop, pane.scrollLeft].map(Math.round));
  });
  return top !== undefined;
}
