// The page of `perfloom diff -o`.

import { spawnSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { pathToFileURL } from "node:url";
import type { Page } from "@playwright/test";
import { expect, PERFLOOM, test } from "./support";

/** A trace in which `main` runs each span in turn, for that many milliseconds. */
function trace(spans: Record<string, number>): string {
  const event = (name: string, ts: number, dur: number) => ({ ph: "X", pid: 1, tid: 1, name, ts, dur });
  let now = 0;
  const events = Object.entries(spans).map(([name, milliseconds]) => {
    now += 1000 * milliseconds;
    return event(name, now - 1000 * milliseconds, 1000 * milliseconds);
  });
  return JSON.stringify({ traceEvents: [event("main", 0, now), ...events] });
}

/** Opens the page of a gate of 10%, and gives the exit status. */
async function compare(page: Page, scratch: string, ...sides: Record<string, number>[]) {
  const inputs = sides.map((spans, side) => {
    writeFileSync(`${scratch}/${side}.json`, trace(spans));
    return `${scratch}/${side}.json`;
  });
  const output = `${scratch}/diff.html`;
  const { status } = spawnSync(PERFLOOM, ["diff", "--fail-above", "10%", "-o", output, ...inputs]);
  await page.goto(pathToFileURL(output).href);
  return status;
}

const numbered = (name: string, count: number, milliseconds: number) =>
  Object.fromEntries(Array.from({ length: count }, (_, number) => [`${name} ${number}`, milliseconds]));

test("diff leads with the summary and the culprit, whose link zooms to its frame", async ({
  page,
  scratch,
}) => {
  const culprit = "<b>solve</b>";
  const [base, slower] = [2000, 5000].map((time) => ({ read: 8000, [culprit]: time }));
  expect(await compare(page, scratch, base, slower)).toBe(3);

  const summary = page.locator("section").first();
  await expect(summary.getByRole("heading")).toHaveText("The new run took 30% more time: 10.0 s to 13.0 s.");
  await expect(summary.locator("p")).toHaveText(
    `Most was added to ${culprit}: its own time went from 2.00 s to 5.00 s (+150.0%).`,
  );
  await expect(summary).toBeInViewport({ ratio: 1 });
  await expect(page.locator("#gate")).toContainText("Failed");

  await summary.getByRole("link", { name: culprit }).click();
  const frames = page.locator("figure a:visible");
  await expect(frames).toHaveText(["all +30.0%", "main +30.0%", `${culprit} +150.0%`]);
  expect((await frames.last().boundingBox()).width).toBe((await frames.first().boundingBox()).width);
});

test("diff passes a faster job, and names the saving before what grew", async ({ page, scratch }) => {
  expect(await compare(page, scratch, { loop: 8000, eval: 2000 }, { loop: 4000, eval: 3300 })).toBe(0);
  await expect(page.locator("#summary h2")).toContainText("27% less time");
  await expect(page.locator("#summary p")).toContainText(["Most was saved in loop", "Time moved to eval"]);
  await expect(page.locator("#gate")).toHaveText("Passed: the job got faster, from 10.0 s to 7.30 s");
});

test("diff counts the frames that it leaves out, and keeps further rows within reach", async ({
  page,
  scratch,
}) => {
  const [base, slower] = [1000, 2000].map((time) => ({
    ...numbered("step", 14, time),
    ...numbered("tiny", 30, 1),
  }));
  await compare(page, scratch, base, slower);
  await expect(page.locator("#left-out")).toContainText("leaves out 30 frames under 0.05% of the whole");
  await expect(page.locator("figure a")).toHaveCount(2 + 14);

  const spans = page.locator("section", { hasText: "Spans, by self time" });
  const steps = spans.locator("tr:visible", { hasText: "step" });
  const shown = await steps.count();
  await spans.getByText(`${14 - shown} more that changed`).click();
  await expect(steps).toHaveCount(14);
});
