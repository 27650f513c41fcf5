import { statSync } from "node:fs";
import { reopenWith, searchFor, selection } from "./call-paths";
import { pprof, smallJob } from "./stacks";
import { button, downloaded, expect, perfloom, test, WAYS } from "./support";

/** Its table `functions` has 6,003 rows. */
function manyFunctions(path: string): string {
  const samples = Array.from({ length: 2000 }, (_, at) => ({
    stack: ["main", `step_${at}`],
    weight: 1 + ((at * 7919) % 2003),
  }));
  return pprof(path, samples);
}

for (const way of WAYS) {
  test(`${way}: a table is searched, filtered and sorted in place, and its download follows`, async ({
    page,
    open,
    scratch,
  }) => {
    await page.setViewportSize({ width: 1024, height: 700 });
    await open(way, smallJob(scratch));
    await button(page, "Tables").click();
    const list = page.getByRole("navigation", { name: "Tables" });
    await expect(list.locator("summary")).toHaveText(/^\d+ empty$/);
    await expect(button(list, "copies")).toBeHidden();
    await list.locator("summary").click();
    await button(list, "copies").click();
    await expect(page.locator(".rows")).toContainText("This profile has nothing for this table.");

    await button(list, "functions").click();
    const rows = page.locator("tbody tr");
    await expect(rows).toHaveCount(200);
    await searchFor(page, "KERNEL");
    await expect(rows.locator("td:nth-child(4)")).toHaveText(["220 ms", "27,160,493,580", "220 MiB"]);
    await page.getByRole("searchbox").fill("l_");
    await page.getByLabel("Metric").selectOption("space (B)");
    await expect(page.locator(".pager")).toContainText("1–200 of 380, among 1,161");

    const pane = page.locator(".rows .scroll");
    const position = () => pane.evaluate((shown) => [shown.scrollTop, shown.scrollLeft]);
    await pane.evaluate((shown) => shown.scrollTo(60, 900));
    await button(page, /^exclusive/).click();
    await expect(button(page, /^exclusive/)).toBeFocused();
    await button(page, /^exclusive/).click();
    await expect(page.locator("th[aria-sort=ascending]")).toHaveText("exclusive");
    await expect.poll(position).toEqual([900, 60]);
    await reopenWith(page, "sort", "4,0");
    await expect(page.getByRole("searchbox")).toHaveValue("l_");
    await expect.poll(position).toEqual([900, 60]);
    const saved = (await downloaded(page))
      .trim()
      .split("\n")
      .slice(1)
      .map((line) => line.split(","));
    expect(saved.map(([metric, , , , own]) => [metric, Number(own) / 2 ** 20])).toEqual(
      [...Array(79).fill(0), ...Array(300).fill(1), 270].map((own) => ["space (B)", own]),
    );

    await rows.getByRole("link", { name: "level_40" }).click();
    await expect(selection(page)).toContainText(/^level_40.*Total 270 MiB/);
  });

  test(`${way}: a download has all of 6,003 rows`, async ({ page, open, scratch }) => {
    const input = manyFunctions(`${scratch}/many.pprof`);
    await open(way, input);
    await button(page, "Tables").click();
    await button(page, "functions").click();
    await expect(page.locator(".pager")).toContainText("1–200 of 6,003");
    const start = (csv: string) =>
      csv
        .trim()
        .split("\n")
        .map((line) => line.split(",", 2).join());
    expect(start(await downloaded(page))).toEqual(
      start(perfloom("table", "functions", "--format", "csv", input)),
    );
  });
}

test("a file spends its budget and keeps to it, and a table that is cut says so", async ({
  page,
  open,
  scratch,
}) => {
  await open("file", manyFunctions(`${scratch}/many.pprof`), "--budget", "0.5");
  const { size } = statSync(`${scratch}/page.html`);
  expect(size).toBeLessThanOrEqual(2 ** 19);
  expect(size).toBeGreaterThan(0.85 * 2 ** 19);
  await expect(page.locator(".banner").first()).toContainText(/The tables .*functions.* are cut or left out/);
  await button(page, "Tables").click();
  await button(page, "functions").click();
  await expect(page.locator(".rows")).toContainText(/This file holds the first [\d,]+ of 6,003 rows/);
  const [download] = await Promise.all([page.waitForEvent("download"), button(page, "Download CSV").click()]);
  expect(download.suggestedFilename()).toMatch(/^functions.first-\d+-of-6003-rows.csv$/);
});
