// What the tests of the timeline share.

import type { Page } from "@playwright/test";
import { button, downloaded, expect, painted } from "./support";

export const pane = (page: Page) => page.locator(".pane");
export const title = (page: Page) => page.locator(".pane h2");
export const lane = (page: Page, name: string | RegExp) =>
  page.getByRole("treeitem").filter({ hasText: name }).first();

/** A page that stayed loaded would write its own state over the address. */
async function load(page: Page, address: string): Promise<void> {
  await page.goto("about:blank");
  await page.goto(address);
  await painted(page);
}

/** Opens the timeline of the open page anew, with nothing but `state` in its address. */
export function openAt(page: Page, state: string): Promise<void> {
  return load(page, `${page.url().split("#")[0]}#view=timeline&${state}`);
}

/** Opens the page's address again, once that has caught up with `key`. */
export async function reopen(page: Page, key: RegExp): Promise<void> {
  await expect.poll(() => page.url()).toMatch(key);
  await load(page, page.url());
}

/** The self time, the total and the count of each name in the selected range, from its download. */
export async function rangeFigures(page: Page): Promise<Record<string, number[]>> {
  await expect(button(pane(page), "Download CSV")).toBeVisible();
  const rows = (await downloaded(page)).trim().split("\n").slice(1);
  return Object.fromEntries(
    rows.map((row) => row.split(",")).map(([name, ...cells]) => [name, cells.map(Number)]),
  );
}

/** For each column of pixels, how many are not blank within a stretch of the page from `top` down. */
export async function inkedColumns(page: Page, top: number, height: number): Promise<number[]> {
  await painted(page);
  return page.locator(".plot").evaluate(
    (plot: HTMLCanvasElement, [top, height]) => {
      const pen = new OffscreenCanvas(plot.width, height).getContext("2d");
      pen.drawImage(plot, 0, -Math.round(top - plot.getBoundingClientRect().top));
      const { data } = pen.getImageData(0, 0, plot.width, height);
      const columns = new Array(plot.width).fill(0);
      for (let at = 0; at < data.length; at += 4) {
        // The lines of the grid are nearly white.
        if (data[at + 3] > 20 && data[at] + data[at + 1] < 440) columns[(at / 4) % plot.width]++;
      }
      return columns;
    },
    [top, height],
  );
}
