// The page of `perfloom scaling -o`.

import { writeFileSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { expect, perfloom, test } from "./support";

const SERIAL = "<i>setup</i>";

/** The first thread sets up alone for a second, and then all share 8 seconds of work. */
function trace(scratch: string, threads: number): string {
  const span = (name: string, tid: number, ts: number, dur: number) => ({
    ph: "X",
    pid: 1,
    name,
    tid,
    ts,
    dur,
  });
  const solves = Array.from({ length: threads }, (_, tid) => span("solve", tid + 1, 1e6, 8e6 / threads));
  writeFileSync(
    `${scratch}/${threads}.json`,
    JSON.stringify({ traceEvents: [span(SERIAL, 1, 0, 1e6), ...solves] }),
  );
  return `${scratch}/${threads}.json`;
}

test("scaling plots the speed-up against the ideal, in light and dark", async ({ page, scratch }) => {
  perfloom(
    "scaling",
    "-o",
    `${scratch}/scaling.html`,
    ...[1, 2, 4, 8].map((threads) => trace(scratch, threads)),
  );
  await page.goto(pathToFileURL(`${scratch}/scaling.html`).href);
  await expect(page.locator("#summary h2")).toContainText("the speed-up is 4.50, of an ideal 8");
  await expect(page.locator("#summary")).toContainText(`Look first at ${SERIAL}`);

  const plot = page.getByRole("img", { name: "Speed-up" });
  await expect(plot).toBeInViewport({ ratio: 1 });
  await expect(plot.locator("circle title")).toHaveText([/1: 1$/, /2: 1.80$/, /4: 3$/, /8: 4.50$/]);
  // The axes are logarithmic, so a speed-up of 4.5 rises by that share of the ideal's rise to 8.
  const [ideal, measured] = await plot
    .locator("polyline")
    .evaluateAll((lines: SVGPolylineElement[]) => lines.map((line) => line.getBBox().height));
  expect(measured / ideal).toBeCloseTo(Math.log(4.5) / Math.log(8), 2);

  await expect(page.locator("#factors tr", { hasText: "load balance" }).locator("span")).toHaveText([
    "100%",
    "90%",
    "75%",
    "56%",
  ]);
  await expect(page.locator("#functions tr").last()).toContainText(`serial${SERIAL}`);
  await expect(page.locator("#functions")).toContainText("Left out: 1 function");

  const stroke = () => plot.locator(".line0 polyline").evaluate((line) => getComputedStyle(line).stroke);
  const light = await stroke();
  await page.emulateMedia({ colorScheme: "dark" });
  await expect.poll(stroke).not.toBe(light);
});
