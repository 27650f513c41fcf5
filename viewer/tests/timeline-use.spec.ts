// Finding things on the timeline, reading them, and keeping one's place.

import { repeated, trace } from "./made-up";
import { button, expect, field, painted, pixelAt, pointAt, stateOf, test, WAYS } from "./support";
import { inkedColumns, lane, openAt, pane, reopen, title } from "./timeline-support";

/** 1,200 steps whose lengths rise and fall, of which the longest is step 600. */
const steps = (path: string) =>
  trace(path, [
    { name: "run", start: 0, end: 2_400_000 },
    ...repeated(1200, (at) => ({
      name: "step",
      start: 2000 * at,
      end: 2000 * at + 900 - Math.abs(at - 600),
    })),
  ]);

/** One process of 60 threads, which is taller than any window. */
const threads = (path: string) =>
  trace(
    path,
    [],
    repeated(60, (at) => ({ ph: "X", name: `job${at}`, pid: 1, tid: 100 + at, ts: 0, dur: 1000 })),
  );

for (const way of WAYS) {
  test(`${way}: hits are listed by length, in pages, and the address keeps the hit`, async ({
    page,
    visit,
    scratch,
  }) => {
    await visit(way, steps(`${scratch}/steps.json`));
    await openAt(page, "find=step");
    const [list, status] = [page.locator(".hits"), page.locator(".search output")];
    await button(page, "List").click();
    await expect(list.locator("h2")).toHaveText("Longest: 1 to 500 of 1,200");
    await list.getByRole("option").first().click();
    await expect(field(pane(page), "Total")).toContainText("900 µs");
    await page.keyboard.press("ArrowDown");
    await expect(field(pane(page), "Total")).toContainText("899 µs");

    for (const first of ["501", "1,001"]) {
      await button(list, "Shorter hits").click();
      await expect(list.locator("h2")).toContainText(`: ${first} to`);
    }
    await list.getByRole("option").last().click();
    await expect(status).toHaveText("1 of 200 of 1,200 hits");
    await reopen(page, /hit=0/);
    await expect(list.getByRole("option", { selected: true })).toContainText("1,200step300 µs");
    await expect(list.getByRole("option", { selected: true })).toBeInViewport();
    await button(page, "Next hit").click();
    await expect(field(pane(page), "Total")).toContainText("301 µs");
  });

  test(`${way}: Escape ends a search wholly`, async ({ page, visit, scratch }) => {
    await visit(way, steps(`${scratch}/steps.json`));
    await openAt(page, "");
    const point = await pointAt(page, /^Thread \d/, 0, 0.52);
    const opacity = async () => (await pixelAt(page, point))[3];
    for (const leavesTheBox of [false, true]) {
      await page.keyboard.press("/");
      await page.keyboard.type("step");
      await expect.poll(opacity).toBeLessThan(80);
      if (leavesTheBox) await page.locator(".plot").focus();
      await page.keyboard.press("Escape");
      await expect.poll(opacity).toBe(255);
      await expect(page.getByRole("searchbox")).toHaveValue("");
      await expect(page.locator(".search output")).toHaveText("");
    }
  });

  test(`${way}: the pane leaves what was clicked in sight, and the address keeps the scroll and its size`, async ({
    page,
    visit,
    scratch,
  }) => {
    await visit(way, threads(`${scratch}/threads.json`));
    await openAt(page, "y=100000");
    const last = lane(page, "Thread 159");
    await page.mouse.click(...(await pointAt(page, "Thread 159", 0, 0.5)));
    await expect(title(page)).toContainText("job59");
    await expect(last).toBeInViewport({ ratio: 0.7 });

    const before = await pane(page).boundingBox();
    await page.mouse.move(before.x + 300, before.y);
    await page.mouse.down();
    await page.mouse.move(before.x + 300, before.y - 100, { steps: 2 });
    await page.mouse.up();
    await expect
      .poll(async () => (await pane(page).boundingBox()).height)
      .toBeCloseTo(before.height + 100, -1);
    const lanes = page.locator(".lanes");
    const top = await lanes.evaluate((element) => {
      element.scrollTop = 1e6;
      return Math.round(element.scrollTop);
    });
    await reopen(page, new RegExp(`y=${top}`));
    expect(await lanes.evaluate((element) => Math.round(element.scrollTop))).toBe(top);
    expect((await pane(page).boundingBox()).height).toBeCloseTo(before.height + 100, -1);
  });

  test(`${way}: a name of 2,000 characters hides no details, and can be read`, async ({
    page,
    visit,
    scratch,
  }) => {
    const name = `kernel<${"Policy<double, 128>, ".repeat(95)}last>`;
    await visit(
      way,
      trace(`${scratch}/long.json`, [
        { name, start: 0, end: 100 },
        { name: `${name}::inner`, start: 10, end: 20 },
      ]),
    );
    await openAt(page, "span=0");
    for (const key of ["Total", "Self"]) await expect(field(pane(page), key)).toBeInViewport({ ratio: 1 });
    await expect(pane(page).getByText("1 ×, 10.0 µs")).toBeInViewport({ ratio: 0.9 });
    await field(pane(page), "Full name").locator("summary").click();
    await expect(pane(page).getByText(name, { exact: true })).toBeVisible();
  });

  test(`${way}: a hit 70 rows deep gets a row that can hold its name`, async ({ page, visit, scratch }) => {
    const levels = repeated(70, (at) => ({ name: `level${at}`, start: at, end: 1000 - at }));
    await visit(way, trace(`${scratch}/deep.json`, levels));
    await openAt(page, "find=level69");
    await button(page, "Next hit").click();
    await expect(button(page, "70 rows −")).toBeInViewport();
    const point = await pointAt(page, /^Thread \d/, 69, 0.5);
    expect(point[1]).toBeLessThan((await pane(page).boundingBox()).y);
    await page.mouse.move(...point);
    await expect(page.getByRole("tooltip").locator("h3")).toHaveText("level69");
  });

  test(`${way}: an unfinished span frays, and says so`, async ({ page, visit, scratch }) => {
    const slices = [
      { name: "hung", start: 0 },
      { name: "done", start: 0, end: 1000, process: 2 },
    ];
    await visit(way, trace(`${scratch}/open.json`, slices));
    await openAt(page, "");
    const gapsAtEnd = async (name: string) => {
      const [, y] = await pointAt(page, name, 0, 0);
      return (await inkedColumns(page, y, 1)).slice(-40, -10).filter((inked) => inked === 0).length;
    };
    expect(await gapsAtEnd("Thread 2")).toBe(0);
    expect(await gapsAtEnd("Thread 1")).toBeGreaterThan(10);
    await page.mouse.click(...(await pointAt(page, "Thread 1", 0, 0.5)));
    await expect(title(page)).toContainText("unfinished");
    await expect(field(pane(page), "Total")).toContainText("at least 1.00 ms");
  });

  test(`${way}: the keyboard alone reaches spans and frames, however small`, async ({
    page,
    visit,
    scratch,
  }) => {
    const slices = [
      { name: "outer", start: 0, end: 1e6 },
      ...repeated(5000, (at) => ({ name: `call${at}`, start: 100 + 2 * at, end: 101 + 2 * at })),
      { name: "main", start: 0, end: 1e6, process: 2, isSampled: true },
      { name: "load", start: 1, end: 4e5, process: 2, isSampled: true },
      { name: "solve", start: 5e5, end: 9e5, process: 2, isSampled: true },
    ];
    await visit(way, trace(`${scratch}/keys.json`, slices));
    await openAt(page, "");
    const name = title(page).locator(".name");
    const walk = async (moves: [key: string, reached: string][]) => {
      for (const [key, reached] of moves) {
        await page.keyboard.press(key);
        await expect(name).toHaveText(reached);
      }
    };
    await page.locator(".plot").focus();
    await walk([
      ["Enter", "outer"],
      ["ArrowDown", "call0"],
      ["ArrowRight", "call1"],
      ["ArrowRight", "call2"],
      ["ArrowLeft", "call1"],
      ["ArrowUp", "outer"],
    ]);
    await page.keyboard.press("Escape");
    await page.keyboard.press("0");
    await page.mouse.click(...(await pointAt(page, "Sampled stacks", 0, 0.5)));
    await expect(name).toHaveText("main");
    await walk([
      ["ArrowDown", "load"],
      ["ArrowRight", "solve"],
      ["ArrowUp", "main"],
    ]);
    await expect.poll(() => stateOf(page, "frame")?.slice(1)).toEqual([0, 0]);
  });
}

test("a search and the details recover from a lost connection", async ({ page, visit, scratch }) => {
  await visit("served", steps(`${scratch}/steps.json`));
  await openAt(page, "");
  await painted(page);
  const connected = await page.evaluateHandle(() => fetch);
  await page.evaluate(() => {
    window.fetch = () => Promise.reject(new TypeError("Failed to fetch"));
  });
  await page.mouse.click(...(await pointAt(page, /^Thread \d/, 0, 0.5)));
  await expect(pane(page)).toContainText("The server does not answer");
  await page.getByRole("searchbox").fill("step");
  await expect(page.locator(".search output")).toHaveText("No answer. Trying again…");

  await page.evaluate((original) => {
    window.fetch = original;
  }, connected);
  await expect(page.locator(".search output")).toHaveText("1,200 hits");
  await button(pane(page), "Try again").click();
  await expect(title(page)).toContainText("run");
});
