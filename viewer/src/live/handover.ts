// Puts a new view in the place of an old one without a flicker. The old one covers the new until that has
// loaded, and passes on where it was scrolled to and what had the focus.

/** A view that has not loaded by then is shown as it is. */
const PATIENCE_MS = 10_000;

/** A view that has not been busy for so many frames has loaded. */
const CALM_FRAMES = 3;

/** Gives the function that finds the like of `element` in another view: the one of its sort with its number. */
function counterpart(view: Element, element: Element): (other: Element) => Element | undefined {
  if (element === view) return (other) => other;
  const [firstClass] = element.classList;
  const selector = element.localName + (firstClass ? `.${CSS.escape(firstClass)}` : "");
  const position = [...view.querySelectorAll(selector)].indexOf(element);
  return (other) => other.querySelectorAll(selector)[position];
}

/** Notes what the address does not hold. It gives the function that sets that in another view. */
function noteLook(view: HTMLElement): (other: HTMLElement) => void {
  const scrolled = [view, ...view.querySelectorAll("div, section, nav, pre")]
    .filter((element) => element.scrollTop > 0 || element.scrollLeft > 0)
    .map((element) => ({
      find: counterpart(view, element),
      top: element.scrollTop,
      left: element.scrollLeft,
    }));
  const focused = document.activeElement;
  const findFocused = focused && view.contains(focused) ? counterpart(view, focused) : undefined;
  const caret = focused instanceof HTMLInputElement ? focused.selectionStart : null;
  return (other) => {
    for (const { find, top, left } of scrolled) find(other)?.scrollTo({ top, left });
    const like = findFocused?.(other);
    if (like instanceof HTMLElement) like.focus({ preventScroll: true });
    if (like instanceof HTMLInputElement && caret !== null) like.setSelectionRange(caret, caret);
  };
}

/** `replace` adds the new view beside `old`, and gives it. */
export async function handOver(old: HTMLElement, replace: () => HTMLElement): Promise<void> {
  const setLook = noteLook(old);
  old.classList.add("outgoing");
  old.inert = true;
  const fresh = replace();
  const listening = new AbortController();
  const finish = () => {
    if (listening.signal.aborted) return;
    listening.abort();
    old.remove();
    setLook(fresh);
  };
  // The user must see what their next move acts on.
  for (const type of ["pointerdown", "wheel", "keydown"])
    addEventListener(type, finish, { capture: true, passive: true, signal: listening.signal });
  const deadline = performance.now() + PATIENCE_MS;
  for (let calm = 0; calm < CALM_FRAMES && performance.now() < deadline && !listening.signal.aborted; ) {
    await new Promise(requestAnimationFrame);
    calm = fresh.ariaBusy === "true" || fresh.querySelector("[aria-busy=true]") ? 0 : calm + 1;
  }
  finish();
}

/** A copy of `source` that falls silent once `signal` aborts, so that a view which was replaced does no more. */
export function until<T extends object>(signal: AbortSignal, source: T): T {
  const never = new Promise(() => {});
  const guard = (member: unknown) => {
    if (typeof member !== "function") return member instanceof Object ? until(signal, member) : member;
    return (...given: unknown[]) =>
      signal.aborted ? never : Promise.resolve(member(...given)).finally(() => signal.aborted && never);
  };
  return Object.fromEntries(Object.entries(source).map(([name, member]) => [name, guard(member)])) as T;
}
