import { h, reason } from "../dom";

/** Says why something could not be loaded, and offers another try. */
export function failure(error: unknown, retry: () => void): HTMLElement {
  return h("p.notice", {}, `${reason(error)} `, h("button.link", { onclick: retry }, "Try again"));
}
