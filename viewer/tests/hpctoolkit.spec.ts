import { existsSync } from "node:fs";
import { button, expect, field, find, project, selectRange, test, WAYS } from "./support";

const CASE = project("../shared/corpus/hpctoolkit/v4-halo");
const INPUT = [`${CASE}/database`, "-I", `${CASE}/program`];

// With ../shared there, a missing case fails the tests.
test.skip(!existsSync(project("../shared")), "../shared is absent");

// The figures are hpcprof's, from the case's expected/functions.tsv and expected/threads.tsv.
for (const way of WAYS) {
  test(`${way}: from the flame graph to the source and the ranks`, async ({ page, open }) => {
    await open(way, ...INPUT);
    const frame = (name: string) => page.locator(`.frame:text-is("${name}")`).first();
    await frame("residual").click();
    await expect(field(page.getByRole("tooltip"), "Total")).toHaveText("181 ms (23.7%)");
    await expect(page.locator(".source [aria-current]")).toContainText("mine += (u[i] - v[i])");
    await expect(
      page.locator(".source tr", { hasText: "r = residual(u, v, n)" }).locator("td").first(),
    ).toHaveText("23.7%");

    await frame("main").click();
    await expect(page.getByRole("img", { name: "rank 1: 159 ms" })).toBeVisible();
    await button(page, "threads").click();
    await expect(page.getByRole("img", { name: "rank 0, thread 0: 122 ms" })).toBeVisible();

    await frame("exchange").dblclick();
    await expect(frame("residual")).toHaveCount(0);
    await expect.poll(() => page.url()).toContain("widen=");
    await page.reload();
    await expect(frame("MPI_Sendrecv")).toBeVisible();
    await expect(frame("residual")).toHaveCount(0);
  });

  test(`${way}: a finding links to its function`, async ({ page, open }) => {
    await open(way, `${CASE}/../v4-skew/database`);
    await button(page, "Overview").click();
    await button(page.locator(".finding", { hasText: "load-imbalance" }), "Show the function").click();
    await expect(page.locator(".selection h2")).toHaveText("step");
    await page.goBack();
    await expect(page.locator(".finding").first()).toContainText("thread 3");
    for (const place of [".finding", ".cards"]) {
      await page.locator(place).getByRole("link", { name: "step", exact: true }).first().click();
      await expect(page.locator("h2.focus")).toHaveText("step");
      await page.goBack();
    }
  });

  test(`${way}: top-down with its hot path, bottom-up and flat`, async ({ page, open }) => {
    await open(way, ...INPUT);
    const row = (name: string) =>
      page.locator(".outline tbody tr", { has: page.getByText(name, { exact: true }) }).first();
    await button(page, "Hot path").click();
    await expect(row("GOMP_parallel")).toContainText("196 ms");
    await expect(page.locator(".outline [aria-selected=true]")).toContainText("halo.c:11");

    await button(page, "Bottom-up").click();
    await expect(row("residual")).toContainText(/181 ms.*126 ms/);
    await row("residual").click();
    await page.keyboard.press("ArrowRight");
    await expect(row("residual")).toHaveAttribute("aria-expanded", "true");
    await page.keyboard.press("ArrowDown");
    await expect(page.locator(".outline [aria-selected=true]")).toContainText(/mainhalo.c:34↗181 ms/);
    await expect(page.locator(".source [aria-current]")).toContainText("r = residual(u, v, n)");

    await button(page, "Flat").click();
    await row("residual").dblclick();
    await expect(row("halo.c:19")).toContainText("126 ms");
  });

  test(`${way}: sampled stacks on the timeline are found and summed`, async ({ page, open }) => {
    await open(way, ...INPUT);
    await button(page, "Timeline").click();
    await selectRange(page, 0.3, 0.8);
    await expect(page.locator(".pane .frame", { hasText: "MPI_Sendrecv" })).toBeVisible();
    await find(page, "residual", /\d+ hits/);
    await expect(page.locator(".pane .frame").nth(2)).toHaveText("residual");
    await expect(page.locator(".corner")).toHaveText(/ ms in view/);
  });

  test(`${way}: another metric gives other values`, async ({ page, open }) => {
    await open(way, `${CASE}/../v4-ledger/database`);
    await button(page, "Bottom-up").click();
    await expect(page.locator(".outline tbody tr").first()).toContainText(" ms");
    await page.getByLabel("Metric").selectOption("IO Bytes Written");
    await expect(page.locator(".outline tbody tr").first()).toContainText(/\d [KM]iB100.0%/);
  });
}
