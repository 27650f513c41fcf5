import {
  button,
  downloaded,
  expect,
  field,
  find,
  painted,
  perfloom,
  pixelAt,
  pointAt,
  project,
  selectRange,
  stateOf,
  table,
  test,
  WAYS,
} from "./support";

const RUN = project("examples/legion-stencil-2n");

for (const way of WAYS) {
  test(`${way}: wheel, drag and keys move the view, and a reload keeps it`, async ({ page, open }) => {
    await open(way, RUN);
    const length = () => stateOf(page, "time")?.reduce((start, end) => end - start);
    const point = await pointAt(page, "Node 0 CPU 1", 0, 0.8);
    await page.mouse.move(...point);
    await page.mouse.wheel(0, -330);
    // The run takes 5.6 s, and that turn of the wheel zooms by Euler's number.
    await expect.poll(length).toBeCloseTo(5.617e9 / Math.E, -7);
    const [start] = stateOf(page, "time");

    await page.mouse.down();
    await page.mouse.move(point[0] + 200, point[1], { steps: 4 });
    await page.mouse.up();
    await expect.poll(() => stateOf(page, "time")[0]).toBeLessThan(start - 3e8);
    await page.keyboard.press("w");
    await expect.poll(length).toBeCloseTo(5.617e9 / Math.E / 1.5, -7);

    await page
      .getByRole("treeitem")
      .filter({ hasText: /^Node 0$/ })
      .click();
    await expect.poll(() => stateOf(page, "fold")).toHaveLength(1);
    await page.reload();
    await expect(page.locator(".corner")).toHaveText("1.38 s in view");
    await expect(page.getByRole("treeitem").filter({ hasText: "Node 0 CPU" })).toHaveCount(0);
    await page.keyboard.press("0");
    await expect.poll(length).toBeUndefined();
  });

  test(`${way}: running and waiting look different, and a click tells why it waited`, async ({
    page,
    open,
  }) => {
    await open(way, RUN, "--no-align");
    // Legion Prof has top_level waiting from 2.176 to 2.682 s, and the external thread running then.
    const waiting = await pointAt(page, "Node 0 CPU 1", 0, 2.6 / 5.59);
    expect((await pixelAt(page, waiting))[3]).toBeLessThan(80);
    await page.mouse.move(...waiting);
    await expect(field(page.getByRole("tooltip"), "Waiting here")).toHaveText("506 ms");
    await expect(page.getByRole("tooltip")).toContainText("top_level [cpu] <6>");
    await page.mouse.click(...waiting);
    await expect(field(page.locator(".wait[open]"), "Backtrace")).toContainText("stack trace: 12 frames");
    expect((await pixelAt(page, await pointAt(page, "Node 0 IO 3", 0, 3 / 5.59)))[3]).toBe(255);
  });

  test(`${way}: search, follow a link, and come back`, async ({ page, open }) => {
    await open(way, RUN, "--no-align");
    const [pane, title] = [page.locator(".pane"), page.locator(".pane h2")];
    // Legion Prof's statistics count 12 of them, and its legacy files have this one first.
    await find(page, "STENCIL", "12 hits");
    await expect(title).toContainText("stencil [cpu] <38>");
    await expect(field(pane, "Provenance")).toHaveText("heat.cc:41");
    await expect.poll(() => stateOf(page, "span")).toBeDefined();
    await field(pane, "Instances").getByRole("button").first().click();
    await expect(title).toContainText("Instance 0x40000000");
    await expect(page.getByRole("treeitem").filter({ hasText: /^Node 0 System 0/ })).toBeInViewport();
    await page.goBack();
    await expect(title).toContainText("stencil [cpu] <38>");
    await button(field(pane, "Operation"), "top_level [cpu] <6>").click();
    await expect(field(pane, "Task ID")).toHaveText("6");

    const noted = new Set(
      table("attributes", RUN)
        .filter((row) => row.value === "heat.cc:42")
        .map((row) => row.span),
    );
    await page.getByLabel("in attributes").check();
    await find(page, "heat.cc:42", `${noted.size} hits`);
  });

  test(`${way}: the critical path can be stepped through`, async ({ page, open }) => {
    await open(way, RUN);
    const steps = table("critical-path", RUN);
    const status = page.locator(".critical output");
    await button(page, "Critical path").click();
    await expect(status).toHaveText(`${steps.length.toLocaleString("en-US")} steps`);
    for (const [at, { name, state }] of steps.slice(0, 3).entries()) {
      await page.keyboard.press("]");
      await expect(status).toContainText(new RegExp(`^${at + 1} of .*${name} ${state}`));
    }
    await expect(page.locator(".pane h2")).toContainText(steps[2].name);
  });

  test(`${way}: a range has the statistics of the same trim`, async ({ page, open }) => {
    await open(way, RUN, "--no-align");
    await selectRange(page, 0.8, 0.92);
    await expect(page.locator(".pane .frame", { hasText: "top_level" })).toBeVisible();
    await expect.poll(() => stateOf(page, "range")).toHaveLength(4);
    const [start, end] = stateOf(page, "range").map((time) => String(time / 1000));
    const trimmed = table("names", RUN, "--start-trim", start, "--stop-trim", end);
    const lines = (await downloaded(page)).split("\n");
    for (const name of ["stencil", "top_level", "Trigger Task Mapping", "Copy"]) {
      const { self_ns, total_ns, count } = trimmed.find((row) => row.name === name);
      expect(lines).toContain([name, self_ns, total_ns, count].join());
    }
  });

  test(`${way}: a finding leads the overview, and links to its span`, async ({ page, open }) => {
    const [top] = table("findings", RUN);
    await open(way, RUN);
    await painted(page);
    await button(page, "Overview").click();
    await expect(page.locator(".finding").first()).toContainText(top.message);
    await button(page.locator(".finding").first(), "Show the span").click();
    await expect(page.locator(".pane h2")).toContainText(table("spans", RUN)[top.span].name);
  });

  test(`${way}: the overview has the report's verdict, and tables sort and download`, async ({
    page,
    open,
  }) => {
    await open(way, RUN);
    await painted(page);
    await button(page, "Overview").click();
    await expect(page.locator(".figure", { hasText: "Health" })).toContainText("Nothing lost");
    const words = (text: string) =>
      text
        .replaceAll(/`perfloom table|the table|[`:]/g, " ")
        .split(/\s+/)
        .filter(Boolean);
    const shown = await page.locator(".headline, .cards").evaluateAll((parts) => {
      const texts = (node: Node) =>
        node instanceof Text ? [node.data] : [...node.childNodes].flatMap(texts);
      return parts.flatMap(texts).join(" ");
    });
    expect(words(shown)).toEqual(words(perfloom("report", "--all", RUN).replace(/^Findings.*?\n\n/ms, "")));

    await button(page, "the table names").click();
    const numbers = (csv: string) => csv.split(/[,\n]/).map((cell) => Number(cell) || cell);
    expect(numbers(await downloaded(page))).toEqual(
      numbers(perfloom("table", "names", "--format", "csv", RUN)),
    );
    await button(page.locator("thead"), "count").click();
    const commonest = table("names", RUN).reduce((a, b) => (b.count > a.count ? b : a));
    await expect(page.locator("tbody td").first()).toHaveText(commonest.name);
    await button(page.locator("nav.side"), "spans").click();
    await button(page.locator("tbody tr").nth(5), "5").click();
    await expect(page.locator(".pane h2")).toContainText(table("spans", RUN)[5].name);
  });
}

test("an archive's index.html is our page, in either theme", async ({ page, scratch }) => {
  perfloom("archive", "-o", `${scratch}/archive`, RUN);
  await page.emulateMedia({ colorScheme: "dark" });
  await page.goto(`file://${scratch}/archive/index.html#view=timeline`);
  await painted(page);
  await expect(page.locator("header")).toHaveCSS("background-color", "rgb(23, 27, 35)");
  await button(page, "Switch between light and dark").click();
  await expect.poll(() => page.url()).toContain("theme=light");
  await page.reload();
  await expect(page.locator("header")).toHaveCSS("background-color", "rgb(255, 255, 255)");
});
