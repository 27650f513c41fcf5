// The view's state lives in the address after `#`, so that a link or a reload shows the same thing.

/** Browsers refuse a page that rewrites its address many times a second. */
const WRITE_DELAY_MS = 150;

let values = new URLSearchParams(location.hash.slice(1));
let timer: number | undefined;

function address(): string {
  return `#${values.toString().replaceAll("%2C", ",")}`;
}

function write(): void {
  timer = undefined;
  history.replaceState(null, "", address());
}

export function get(key: string): string | undefined {
  return values.get(key) ?? undefined;
}

/** Empty unless every entry is a number. */
export function numbers(key: string): number[] {
  const list = get(key)?.split(",").map(Number) ?? [];
  return list.every(Number.isFinite) ? list : [];
}

export function set(key: string, value: string | number | number[] | undefined): void {
  const text = String(value ?? "");
  if (text) values.set(key, text);
  else values.delete(key);
  if (timer === undefined) timer = setTimeout(write, WRITE_DELAY_MS);
}

let checkpointed = () => {};

export function onCheckpoint(listener: () => void): void {
  checkpointed = listener;
}

/** Lets the browser's Back return to the state as it is now. */
export function checkpoint(): void {
  write();
  checkpointed();
  history.pushState(null, "", address());
}

export function onNavigation(restore: () => void): void {
  addEventListener("popstate", () => {
    values = new URLSearchParams(location.hash.slice(1));
    restore();
  });
}
