// A search box whose text lives in the address.

import { h } from "../dom";
import * as state from "../state";

/** A search starts once typing has paused for this long. */
const PAUSE_MS = 120;

export interface SearchBoxOptions {
  key: string;
  label: string;
  onChange(): void;
  /** Enter gives 1, and Shift with Enter -1. */
  onEnter(step: number): void;
}

export class SearchBox {
  readonly status = h("output.faint");
  private readonly input: HTMLInputElement;
  readonly element: HTMLElement;
  private timer: number | undefined;

  constructor(private readonly options: SearchBoxOptions) {
    const oninput = () => {
      clearTimeout(this.timer);
      this.timer = setTimeout(() => this.commit(), PAUSE_MS);
    };
    const onkeydown = (event: KeyboardEvent) => {
      if (event.key === "Escape") {
        this.clear();
        this.input.blur();
      } else if (event.key === "Enter") {
        this.commit();
        options.onEnter(event.shiftKey ? -1 : 1);
      }
    };
    const { label } = options;
    this.input = h("input", {
      type: "search",
      placeholder: `${label}  /`,
      ariaLabel: label,
      oninput,
      onkeydown,
    });
    this.element = h("span.search-box", {}, this.input, this.status);
  }

  get text(): string {
    return state.get(this.options.key) ?? "";
  }

  private commit(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
    if (this.input.value === this.text || !this.input.isConnected) return;
    state.set(this.options.key, this.input.value);
    this.options.onChange();
  }

  /** Shows what the address says, unless the user is typing. */
  restore(): void {
    if (this.timer === undefined) this.input.value = this.text;
  }

  clear(): void {
    this.input.value = "";
    this.commit();
  }

  focus(): void {
    this.input.focus();
    this.input.select();
  }
}
