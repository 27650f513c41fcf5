import { execFileSync } from "node:child_process";
import {
  allRows,
  frame,
  reopenWith,
  row,
  searchFor,
  searchStatus,
  selectedRow,
  selection,
} from "./call-paths";
import { LONG_NAME, pprof, smallJob } from "./stacks";
import { button, expect, field, perfloom, project, test, WAYS } from "./support";

for (const way of WAYS) {
  test(`${way}: a search finds call paths, and the selection outlasts a change of shape`, async ({
    page,
    open,
    scratch,
  }) => {
    await open(way, smallJob(scratch));
    await expect(frame(page, "main")).toBeVisible();
    await searchFor(page, "KERN");
    await expect(searchStatus(page)).toHaveText("2 call paths, 22.0%");
    await expect(page.locator(".frame.match")).toHaveCount(2);
    await expect(frame(page, "main")).toHaveClass(/faded/);
    await page.keyboard.press("Enter");
    await expect(selection(page)).toContainText("Total 200 ms (20.0%)");
    await page.keyboard.press("Enter");
    await expect(selection(page)).toContainText("Total 20.0 ms (2.0%)");
    await reopenWith(page, "nth", "2");
    await expect(searchStatus(page)).toHaveText("2 of 2 call paths, 22.0%");
    await expect(selection(page)).toContainText("Total 20.0 ms (2.0%)");

    for (const [shape, total] of [
      ["Top-down", "20.0"],
      ["Bottom-up", "220"],
      ["Flat", "220"],
      ["Top-down", "20.0"],
    ]) {
      await button(page, shape).click();
      await expect(selectedRow(page)).toContainText(new RegExp(`kernel.*↗${total} ms`));
      await expect(selectedRow(page)).toBeInViewport();
    }
    await button(page, "Bottom-up").click();
    await expect(page.locator(".outline tbody tr")).toHaveCount(1);
    await page.keyboard.press("Escape");
    await expect(row(page, "MPI_Wait")).toBeVisible();
    await expect(searchStatus(page)).toBeEmpty();
  });

  test(`${way}: a function's page has its callers, callees, hottest line and ranks`, async ({
    page,
    open,
    scratch,
  }) => {
    await open(way, smallJob(scratch));
    await frame(page, "solve").click();
    await selection(page).getByRole("link").click();
    await expect(row(page, "main")).toBeVisible();
    expect(await allRows(page, 0)).toEqual([["main", "360 ms", "0"]]);
    expect(await allRows(page, 1)).toEqual([
      ["kernel", "200 ms", "200 ms"],
      ["MPI_Wait", "160 ms", "160 ms"],
    ]);

    await row(page, "kernel").click();
    await page.keyboard.press("Enter");
    await expect(page.locator("h2.focus")).toHaveText("kernel");
    expect(await allRows(page, 0)).toEqual([
      ["solve", "200 ms", "200 ms"],
      ["output", "20.0 ms", "20.0 ms"],
    ]);
    await expect(page.locator(".source [aria-current]")).toHaveText(/^18.0%18.0%3 +return stencil\(halo\)$/);
    await expect(page.locator(".source")).not.toContainText("secret");
    await expect(page.locator(".rows-plot")).toHaveText(
      /^rank 025.0 msrank 145.0 msrank 265.0 msrank 385.0 ms042.5 ms85.0 ms$/,
    );
    await button(page, "threads").click();
    await expect(page.getByRole("img", { name: /^rank 3, .*1: 40.0 ms$/ })).toBeVisible();

    await page.getByLabel("Metric").selectOption("space (B)");
    await expect(selection(page)).toContainText("Total 220 MiB");
    await page.getByLabel("Metric").selectOption("cycles");
    await expect(selection(page)).toContainText("Total 27,160,493,580");
    await page.goBack();
    await expect(page.locator("h2.focus")).toHaveText("solve");
  });

  test(`${way}: deep rows and long names stay readable, and an address keeps the place`, async ({
    page,
    open,
    scratch,
  }) => {
    await page.setViewportSize({ width: 1024, height: 700 });
    await open(way, smallJob(scratch));
    await page.locator(".frame", { hasText: "reduce<" }).click();
    await expect(selection(page).getByRole("link")).toHaveText(LONG_NAME);
    await expect(selection(page).getByText("Total")).toBeInViewport();
    await expect(page.getByRole("img", { name: "rank 0: 50.0 ms" })).toBeInViewport();
    await page.locator(".frame", { hasText: "reduce<" }).hover({ position: { x: 5, y: 5 } });
    await expect(field(page.getByRole("tooltip"), "Self")).toBeInViewport({ ratio: 1 });

    await button(page, "Top-down").click();
    await searchFor(page, "level_79");
    await page.keyboard.press("Enter");
    const name = selectedRow(page).locator(".name");
    await expect(name).toHaveText("level_79");
    await expect(name).toBeInViewport({ ratio: 1 });
    expect(await name.evaluate((shown) => shown.scrollWidth - shown.clientWidth)).toBe(0);
    await expect(selectedRow(page).locator(".level")).toHaveText("82");

    const pane = page.locator(".outline-pane");
    await pane.evaluate((shown) => shown.scrollTo(0, 0));
    await row(page, "setup").locator(".twisty").click();
    await pane.evaluate((shown) => shown.scrollTo(0, 3000));
    await button(page, "Self").click();
    await reopenWith(page, "order", "2,1");
    await expect(selection(page)).toContainText("level_79");
    expect(await pane.evaluate((shown) => shown.scrollTop)).toBe(3000);
    expect((await allRows(page)).filter(([name]) => name.startsWith("small_"))).toHaveLength(300);
  });

  test(`${way}: frames are reached by keyboard, and their pane comes, resizes and goes`, async ({
    page,
    open,
    scratch,
  }) => {
    await open(way, smallJob(scratch));
    await expect(frame(page, "main")).toBeVisible();
    const details = page.locator(".details");
    await expect(details).toBeHidden();
    expect((await frame(page, "main").boundingBox()).width).toBeGreaterThan(1300);
    await page.getByLabel("Colour").focus();
    await page.keyboard.press("Tab");
    const steps = [
      ["Down", /thread/],
      ["Down", /^main/],
      ["Down", /^solve/],
      ["Right", /^setup/],
      ["Left", /^solve/],
      ["Down", /^kernel/],
    ] as const;
    for (const [key, name] of steps) {
      await page.keyboard.press(`Arrow${key}`);
      await expect(selection(page)).toHaveText(name);
    }
    await expect(page.getByRole("treeitem")).toHaveAccessibleName("kernel: 200 ms");
    await page.keyboard.press("Enter");
    await expect(frame(page, "MPI_Wait")).toHaveCount(0);
    await expect(page.getByRole("tree")).toBeFocused();
    await page.keyboard.press("ArrowUp");
    await page.keyboard.press("Enter");
    await expect(frame(page, "MPI_Wait")).toBeVisible();

    const before = await details.boundingBox();
    await page.mouse.move(700, before.y - 1);
    await page.mouse.down();
    await page.mouse.move(700, before.y - 151, { steps: 2 });
    await page.mouse.up();
    await page.keyboard.press("ArrowDown");
    const height = Math.round(before.height) + 150 - 24;
    await reopenWith(page, "details-height", String(height));
    await expect(selection(page)).toHaveText(/^solve/);
    expect((await details.boundingBox()).height).toBe(height);
    await page.keyboard.press("Escape");
    await expect(details).toBeHidden();
  });

  test(`${way}: colours set the program's own code apart, or tell the activity`, async ({
    page,
    open,
    scratch,
  }) => {
    await open(way, smallJob(scratch));
    const color = (of: ReturnType<typeof frame>) =>
      of.evaluate((shown) => getComputedStyle(shown).backgroundColor);
    const key = (name: string) =>
      color(page.locator(".color-key div > span", { hasText: name }).locator(".swatch"));
    const warmth = async (name: string) => {
      const [red, , blue] = (await color(frame(page, name))).match(/\d+/g).map(Number);
      return red - blue;
    };
    for (const own of ["main", "solve", "kernel"]) expect(await warmth(own)).toBeGreaterThan(80);
    expect(await warmth("MPI_Wait")).toBeLessThan(0);
    expect(await color(frame(page, "MPI_Wait"))).toBe(await key("libmpi.so.40"));
    await page.getByLabel("Colour").selectOption("activity");
    expect(await key("mpi-wait")).toBe(await color(frame(page, "MPI_Wait")));
    expect(await key("compute")).toBe(await color(frame(page, "kernel")));
  });

  test(`${way}: among many ranks, the slow one is named and each can be listed`, async ({
    page,
    open,
    scratch,
  }) => {
    const samples = Array.from({ length: 300 }, (_, rank) => ({
      stack: ["main", "step"],
      weight: rank === 217 ? 310 : 10,
      rank,
    }));
    await open(way, pprof(`${scratch}/ranks.pprof`, samples));
    await frame(page, "step").click();
    const spread = page.locator(".spread");
    await expect(spread).toContainText(
      "On 300 of 300 ranks · mean 11.0 ms (dashed) · highest 310 ms on rank 217",
    );
    await expect(spread.locator(".scale")).toHaveText("0155 ms310 ms");
    await expect(spread.locator(".names")).toHaveText(/^rank 0.*rank 299$/);
    await button(spread, "list").click();
    await expect(spread.locator("tbody tr")).toHaveCount(300);
    await expect(spread.locator("tbody tr").first()).toHaveText("rank 217310 ms");
  });
}

test("searches in call paths and in tables recover from a lost connection", async ({
  page,
  open,
  scratch,
}) => {
  await open("served", smallJob(scratch));
  await expect(frame(page, "main")).toBeVisible();
  // The page's own `fetch` fails, as the browser would log a request that does.
  const connect = (isUp: boolean) =>
    page.evaluate((isUp) => {
      window.realFetch ??= fetch;
      window.fetch = isUp ? window.realFetch : () => Promise.reject(new TypeError("Failed to fetch"));
    }, isUp);
  await connect(false);
  await page.getByLabel("Metric").selectOption("cycles");
  await page.getByRole("searchbox").fill("kernel");
  await expect(page.locator(".paths")).toContainText("The server does not answer");
  await connect(true);
  await page.keyboard.press("Enter");
  await expect(searchStatus(page)).toHaveText("1 of 2 call paths, 22.0%");

  await button(page, "Tables").click();
  await button(page, "functions").click();
  await expect(page.locator("tbody tr")).toHaveCount(200);
  await connect(false);
  await page.getByRole("searchbox").fill("kernel");
  await expect(page.locator(".rows")).toContainText("The server does not answer");
  await connect(true);
  await button(page, "Try again").click();
  await expect(page.locator("tbody tr")).toHaveCount(3);
});

test("a recording's heap has a flame graph at its peak, in bytes", async ({ page, open, scratch }) => {
  const [program, recording] = [`${scratch}/holding`, `${scratch}/out`];
  execFileSync("cc", ["-g", "-O1", project("viewer/tests/holding.c"), "-o", program]);
  perfloom("record", "-q", "-o", recording, "--", program, `${scratch}/mesh.bin`);
  for (const way of WAYS) {
    await open(way, recording);
    await button(page, "Call paths").click();
    await button(page, "Memory peak").click();
    await frame(page, "make_halo").click();
    await expect(selection(page)).toContainText("Total 32.0 MiB");
    await expect(page.locator(".source [aria-current]")).toContainText("halo = malloc(32 << 20)");
  }
});
