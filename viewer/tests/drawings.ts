// Points at the charts that are drawn on a canvas.

import { expect, type Locator } from "@playwright/test";

/** `point` gives the place from the canvas's width. */
export async function hoverAt(canvas: Locator, point: (width: number) => readonly [number, number]) {
  await expect(canvas).toBeVisible();
  const [x, y] = point((await canvas.boundingBox()).width);
  await canvas.hover({ position: { x, y } });
  return { x, y };
}
