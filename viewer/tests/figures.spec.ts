// The figures of the call paths, which the page works out itself, against `perfloom table` and hpcprof.

import { existsSync, readFileSync } from "node:fs";
import { Contexts } from "../src/calls/contexts";
import { functionsOf } from "../src/calls/shapes";
import { allRows, frame, row, searchFor, selectedRow, selection } from "./call-paths";
import { largeJob } from "./stacks";
import { button, expect, project, table, test, WAYS } from "./support";

const CORPUS = project("../shared/corpus/hpctoolkit");

/** A table's rows in cycles, as an outline should show them: with every digit. */
function expected(
  name: string,
  input: string,
  column: string,
  passes = (_: Record<string, string>) => true,
): string[][] {
  const rows = table(name, input).filter((row) => row.metric === "cycles" && passes(row));
  return rows
    .map((row) => [row[column], ...[row.inclusive, row.exclusive].map((it) => it.toLocaleString("en-US"))])
    .sort();
}

for (const way of WAYS) {
  test(`${way}: 3,202 functions on 66 levels have the figures of the tables`, async ({
    page,
    open,
    scratch,
  }) => {
    const input = largeJob(`${scratch}/large.pprof`);
    await open(way, input);
    await expect(page.locator(".banner:visible")).toHaveCount(0);
    await page.getByLabel("Metric").selectOption("cycles");
    await expect(page.locator(".color-key")).toContainText(/,\d{3} in all/);
    await expect(page.locator(".narrower").first()).toBeVisible();
    const functions = expected("functions", input, "function");
    expect(functions).toHaveLength(3202);
    await button(page, "Bottom-up").click();
    await expect(row(page, "hash")).toBeVisible();
    expect((await allRows(page)).sort()).toEqual(functions);

    await button(page, "Flat").click();
    await searchFor(page, "a");
    await expect(page.locator(".search-box output")).toHaveText("3,202 functions, 100.0%");
    expect((await allRows(page)).sort()).toEqual(
      [...functions, ...expected("modules", input, "module")].sort(),
    );

    await button(page, "Function").click();
    for (const name of ["pass_7_0", "hash"]) {
      await page.getByRole("searchbox").fill(name);
      await page.getByRole("searchbox").press("Enter");
      await expect(page.locator("h2.focus")).toHaveText(name);
      expect((await allRows(page)).sort()).toEqual(
        expected("callers", input, "caller", (it) => it.function === name),
      );
    }

    await button(page, "Top-down").click();
    await page.getByRole("searchbox").fill("pass_49_63");
    await page.getByRole("searchbox").press("Enter");
    const [, total, own] = functions.find(([name]) => name === "pass_49_63");
    await expect(selectedRow(page)).toContainText(new RegExp(`^66pass_49_63.*${total}.*${own}`));
    await button(page, "Flame graph").click();
    await expect(page.getByRole("treeitem")).toHaveAccessibleName(`pass_49_63: ${total}`);
  });

  test(`${way}: a function that lies within another counts once for its module`, async ({ page, open }) => {
    test.skip(!existsSync(project("../shared")), "../shared is absent");
    await open(way, `${CORPUS}/v3-nest/database`);
    await button(page, "Flat").click();
    await expect(row(page, "nest")).toContainText("4.58 s100.0%4.58 s100.0%");
  });
}

test("a file without room for all calls says so, and keeps the figures of its functions", async ({
  page,
  open,
  scratch,
}) => {
  const input = largeJob(`${scratch}/large.pprof`);
  await open("file", input, "--budget", "0.3");
  await expect(page.locator(".banner").first()).toContainText("Of the call paths, it keeps the costliest");
  await page.getByLabel("Metric").selectOption("cycles");
  await expect(page.locator(".color-key")).toContainText(/,\d{3} in all/);
  await expect(page.locator(".paths")).toContainText(/These are the [\d,]+ costliest of 3,501 calls/);
  await frame(page, "main").click();
  await expect(selection(page)).toContainText("(100.0%)");
  await button(page, "Bottom-up").click();
  await expect(selectedRow(page)).toContainText("main");
  const rows = await allRows(page);
  expect(rows.length).toBeGreaterThan(50);
  expect(expected("functions", input, "function")).toEqual(expect.arrayContaining(rows));
});

for (const name of ["v4-nest-recursion", "v4-halo", "v4-ledger"]) {
  test(`the functions of ${name} have hpcprof's values, with recursion counted once`, async ({
    page,
    visit,
  }) => {
    test.skip(!existsSync(project("../shared")), "../shared is absent");
    await visit("served", `${CORPUS}/${name}/database`);
    const ask = (question: string) =>
      page.evaluate(async (it) => (await fetch(`api/${it}`)).json(), question);
    const lines = readFileSync(`${CORPUS}/${name}/expected/functions.tsv`, "utf8").trim().split("\n");
    for (const metric of (await ask("scene")).metrics) {
      const ours = functionsOf(new Contexts(await ask(`calls/tree?metric=${metric.id}&whole=false`)));
      const theirs = lines.map((line) => line.split("\t")).filter(([of]) => of === metric.name);
      expect(theirs.length).toBeGreaterThan(0);
      for (const [, name, module, inclusive, exclusive] of theirs) {
        const { total, own } = ours.find(({ scope }) => scope.name === name && scope.module === module);
        expect(total).toBeCloseTo(Number(inclusive), 5);
        expect(own).toBeCloseTo(Number(exclusive), 5);
      }
    }
  });
}
