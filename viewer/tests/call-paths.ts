// Finds things in the view of call paths.

import type { Page } from "@playwright/test";
import { expect } from "./support";

export const frame = (page: Page, name: string) => page.locator(`.frame:text-is("${name}")`).first();

export const row = (page: Page, name: string) =>
  page.locator(".outline tbody tr", { has: page.getByText(name, { exact: true }) }).first();

export const selectedRow = (page: Page) => page.locator(".outline [aria-selected=true]");

export const selection = (page: Page) => page.locator(".selection");

export const searchStatus = (page: Page) => page.locator(".search-box output");

/** Presses `/` and types. */
export async function searchFor(page: Page, text: string): Promise<void> {
  await page.keyboard.press("/");
  await expect(page.getByRole("searchbox")).toBeFocused();
  await page.keyboard.type(text);
}

/** Opens the page's address afresh, once it has `key` with that value. */
export async function reopenWith(page: Page, key: string, value: string): Promise<void> {
  await expect.poll(() => new URLSearchParams(new URL(page.url()).hash.slice(1)).get(key)).toBe(value);
  const address = page.url();
  await page.goto("about:blank");
  await page.goto(address);
}

/** Scrolls through an outline, and gives the name, the total and the self cost that each row shows. */
export function allRows(page: Page, outline = 0): Promise<string[][]> {
  return page
    .locator(".outline-pane")
    .nth(outline)
    .evaluate((pane) => {
      const rows = new Map<Element, string[]>();
      for (let top = 0; top < pane.scrollHeight; top += pane.clientHeight) {
        pane.scrollTop = top;
        pane.dispatchEvent(new Event("scroll"));
        for (const row of pane.querySelectorAll("tbody tr")) {
          const figures = [...row.querySelectorAll(".numeric")].map(
            (cell) => cell.firstChild?.textContent ?? "0",
          );
          rows.set(row, [row.querySelector(".name").textContent, ...figures]);
        }
      }
      return [...rows.values()];
    });
}
