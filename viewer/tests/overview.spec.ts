import type { Locator } from "@playwright/test";
import { activityColor } from "../src/activities";
import { hoverAt } from "./drawings";
import { ring, STEP_US } from "./ranks";
import { button, expect, stateOf, test, WAYS } from "./support";

/** The rows of ranks begin below that of their sum. */
const FIRST_ROW = 52;

/** The share of the run at which the second of four steps is `share` done. */
const inSecondStep = (share: number) => (1 + share) / 4;

/** A place in the picture. Its titles take `left` pixels. */
const place = (left: number, share: number, y: number) => (width: number) =>
  [left + (width - left) * share, y] as const;

function colorAt(picture: Locator, point: { x: number; y: number }): Promise<string> {
  return picture.evaluate((canvas: HTMLCanvasElement, { x, y }) => {
    const pen = new OffscreenCanvas(1, 1).getContext("2d");
    pen.drawImage(canvas, -Math.round(x), -Math.round(y));
    const channels = pen.getImageData(0, 0, 1, 1).data.slice(0, 3);
    return `#${[...channels].map((value) => value.toString(16).padStart(2, "0")).join("")}`;
  }, point);
}

for (const way of WAYS) {
  test(`${way}: the page opens on the verdict and all ranks, and a click leads to that rank and time`, async ({
    page,
    visit,
    scratch,
  }) => {
    await visit(way, ring(`${scratch}/ring.json`, 4, 2));
    await expect(page.locator("header [aria-current]")).toHaveText("Overview");
    await expect(page.locator(".finding", { hasText: "load-imbalance" })).toBeInViewport();
    // Three ranks compute for 30% of the time, and one for 90%.
    await expect(page.locator(".ranks .key")).toContainText("compute45.0%");
    const picture = page.locator(".ranks canvas");
    for (const [rank, isComputing] of [
      [1, false],
      [2, true],
    ] as const) {
      const point = await hoverAt(picture, place(75, inSecondStep(0.6), FIRST_ROW + 34 * (rank + 0.5)));
      await expect(page.getByRole("tooltip")).toContainText(`rank ${rank}`);
      const activity = isComputing ? "compute" : "mpi-wait";
      await expect(page.locator(".entry")).toHaveText(`${activity}100%`);
      await expect.poll(() => colorAt(picture, point)).toBe(activityColor(activity, false));
    }
    await page.mouse.down();
    await page.mouse.up();
    await expect.poll(() => stateOf(page, "ranks")).toEqual([2]);
    const [start, end] = stateOf(page, "range");
    expect((start + end) / 2 / 1000 / STEP_US).toBeCloseTo(1.6, 1);
    await expect(page.getByRole("treeitem").filter({ hasText: "rank 2" })).toBeVisible();
    await expect(page.getByRole("treeitem").filter({ hasText: "rank 1" })).toHaveCount(0);
  });

  test(`${way}: 1,000 ranks fit on a screen, and the one slow rank is named`, async ({
    page,
    visit,
    scratch,
  }) => {
    await visit(way, ring(`${scratch}/ring.json`, 1000, 617, 1));
    const picture = page.locator(".ranks canvas");
    await expect(picture).toBeInViewport({ ratio: 1 });
    await hoverAt(picture, place(0, 0.7, FIRST_ROW + 12 * 12.5));
    await expect(page.getByRole("tooltip")).toContainText("ranks 600–649");
    await expect(page.locator(".entry")).toHaveText(["mpi-wait98%", "compute2%"]);
    const position = await hoverAt(picture, place(0, 0.7, FIRST_ROW + 12 * 20 + 16));
    await expect(page.getByRole("tooltip")).toContainText("rank 617");
    await expect(page.locator(".entry")).toHaveText("compute100%");
    await picture.click({ position });
    await expect.poll(() => stateOf(page, "ranks")).toEqual([617]);
  });

  test(`${way}: "Show" on a finding shows its place, whatever the timeline showed before`, async ({
    page,
    open,
    scratch,
  }) => {
    await open(way, ring(`${scratch}/ring.json`, 4, 2));
    await page.getByRole("searchbox").fill("MPI_Barrier");
    await button(page, "Overview").click();
    await button(page.locator(".finding", { hasText: "load-imbalance" }), "Show the span").click();
    await expect(page.locator(".pane")).toContainText(/solve.*9\.00 ms/s);
    await expect(page.getByRole("searchbox")).not.toHaveValue("MPI_Barrier");
    await expect(page.getByRole("treeitem").filter({ hasText: "rank 2" })).toBeVisible();
    await expect(page.getByRole("treeitem").filter({ hasText: "rank 1" })).toHaveCount(0);
  });
}
