import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import {
  button,
  downloaded,
  expect,
  field,
  find,
  PERFLOOM,
  painted,
  pixelAt,
  pointAt,
  project,
  selectRange,
  table,
  test,
  WAYS,
} from "./support";

const RUN = project("examples/mantid");
const HOSTILE = "</script><img src=x onerror=alert(1)>";

/** Each call is a name, a start and an end. */
function timingLog(path: string, calls: [string, number, number][]): string {
  const lines = calls.map(
    ([name, start, end]) => `ThreadID=1, AlgorithmName=${name}, StartTime=${start}, EndTime=${end}\n`,
  );
  writeFileSync(path, `START_POINT: 1700000000000000000 MAX_THREAD: 2\n${lines.join("")}`);
  return path;
}

/** Calls of 1 µs, 10 µs apart, but for one of 3 µs. */
const crowd = (length: number) =>
  Array.from({ length }, (_, at): [string, number, number] =>
    at === 45_678
      ? ["Needle", at * 1e4, at * 1e4 + 3000]
      : [`Hay${(at * 7919) % 61}`, at * 1e4, at * 1e4 + 1000 + ((at * at) % 997)],
  );

for (const way of WAYS) {
  test(`${way}: hovering shows the family of an algorithm, and a click its manual page`, async ({
    page,
    open,
  }) => {
    await open(way, RUN);
    const summary = Object.fromEntries(table("summary", RUN).map(({ key, value }) => [key, Number(value)]));
    await expect(page.getByRole("treeitem").nth(1)).toHaveText(
      `CPUfill factor ${summary.fill_factor_percent.toFixed(1)}%`,
    );
    const point = await pointAt(page, /^Thread \d/, 2, 2e9 / summary.duration_ns);
    await page.mouse.move(...point);
    // From the log: 1,652,893,047 to 2,501,984,708 ns, less 200,006,592 and 20,005,974 in children.
    const tooltip = page.getByRole("tooltip");
    await expect(field(tooltip, "Total")).toContainText("849 ms");
    await expect(field(tooltip, "Self")).toContainText("629 ms");
    await expect(field(tooltip, "Parent")).toHaveText("Load 1");
    await expect(field(tooltip, "Children")).toHaveText(
      "1 × LoadInstrument, 200 ms1 × LoadNexusLogs, 20.0 ms",
    );

    await page.mouse.click(...point);
    await expect(page.getByRole("link")).toHaveAttribute(
      "href",
      "https://docs.mantidproject.org/nightly/algorithms/LoadEventNexus.html",
    );
    await button(field(page.locator(".pane"), "Caller"), "Load 1").click();
    await expect(field(page.locator(".pane"), "Total")).toContainText("1.00 s");
    await page.keyboard.press("0");
    await page.mouse.move(...(await pointAt(page, "Memory", 1, 0.7)));
    await expect(field(tooltip, "resident")).toContainText("MiB");
    await find(page, "rebin", "3 hits");
    await page.keyboard.press("f");
    await expect(page.locator(".corner")).toHaveText("180 ms in view");
  });

  test(`${way}: markup and formulas in names stay text`, async ({ page, open, scratch }) => {
    await open(
      way,
      timingLog(`${scratch}/<b>log`, [
        ["=1+1", 100, 200],
        [HOSTILE, 0, 1000],
      ]),
    );
    await expect(page.locator("h1")).toContainText("<b>log");
    await page.mouse.move(...(await pointAt(page, "Thread 1", 0, 0.5)));
    await expect(page.getByRole("tooltip")).toContainText(HOSTILE);
    await find(page, "<img", "1 hit");
    await expect(page.locator(".pane h2")).toContainText(HOSTILE);
    await expect(page.getByRole("link")).toHaveCount(0);
    await selectRange(page, 0.01, 0.9);
    await expect(page.locator(".frame").nth(1)).toHaveText(HOSTILE);
    expect(await downloaded(page)).toContain("\n'=1+1,");
    await expect(page.locator("img, b")).toHaveCount(0);
    await button(page, "Overview").click();
    await expect(page.locator(".cards")).toContainText(HOSTILE);
    await expect(page.locator("img, b")).toHaveCount(0);
    await button(page, "Tables").click();
    await button(page, "names").click();
    await expect(page.locator("tbody")).toContainText(HOSTILE);
    expect(await downloaded(page)).toContain("\n'=1+1,");
    await expect(page.locator("img, b")).toHaveCount(0);
  });

  test(`${way}: one call among 100,000 is found, and zooming in sets it apart`, async ({
    page,
    open,
    scratch,
  }) => {
    await open(way, timingLog(`${scratch}/log`, crowd(100_000)));
    await page.mouse.move(...(await pointAt(page, "Thread 1", 0, 0.2)));
    // A bucket is 2²⁰ ns long here.
    await expect(page.getByRole("tooltip")).toContainText(/10[45] items/);
    await find(page, "needle", "1 hit");
    await expect(page.locator(".corner")).toHaveText("37.5 µs in view");
    await page.mouse.move(...(await pointAt(page, "Thread 1", 0, 0.5)));
    await expect(page.getByRole("tooltip")).toContainText("Needle 1");
    expect((await pixelAt(page, await pointAt(page, "Thread 1", 0, 0.62)))[3]).toBe(0);
  });
}

test("a name has one colour in different runs", async ({ page, open, scratch }) => {
  const colors = [];
  for (const before of [
    [["Load", 0, 40]],
    [
      ["Fit", 0, 5],
      ["Save", 5, 40],
    ],
  ]) {
    await open("served", timingLog(`${scratch}/log`, [...before, ["Rebin", 50, 100]]));
    colors.push([
      await pixelAt(page, await pointAt(page, "Thread 1", 0, 0.3)),
      await pixelAt(page, await pointAt(page, "Thread 1", 0, 0.9)),
    ]);
  }
  expect(colors[0][1]).toEqual(colors[1][1]);
  expect(colors[0][0]).not.toEqual(colors[1][0]);
});

test("a file above its budget says what it lacks, and keeps the longest", async ({ page, open, scratch }) => {
  await open("file", timingLog(`${scratch}/log`, crowd(100_000)), "--budget", "0.2");
  await expect(page.locator(".banner").first()).toContainText("keeps only the longest item in every");
  await find(page, "needle", "1 hit");
  await expect(page.locator(".pane")).toContainText("This file leaves that out");
  await selectRange(page, 0.1, 0.9);
  await expect(page.locator(".pane")).toContainText("too coarse");
});

test("the mantid command's page follows --outfile, --height, --mintime and --bytes", async ({
  page,
  scratch,
}) => {
  const job = `begun=$(date +%s%N); sleep 1; head -c 9000000 /dev/zero >/dev/null; sleep 0.5
    printf 'START_POINT: %s MAX_THREAD: 2\\nThreadID=1, AlgorithmName=Brief, StartTime=500000000, EndTime=700000000\\nThreadID=1, AlgorithmName=Long, StartTime=0, EndTime=1400000000\\n' $begun >algotimeregister.out`;
  const watch = (flags: string) =>
    execFileSync("sh", ["-c", `sh -c "$1" & "$0" mantid $! ${flags}`, PERFLOOM, job], {
      cwd: scratch,
      stdio: "pipe",
    });
  const readRate = async () => {
    await page.mouse.move(...(await pointAt(page, /^I\/O/, 1, 0.5)));
    return field(page.getByRole("tooltip"), "read").textContent();
  };
  writeFileSync(`${scratch}/profile.html`, "earlier");
  watch("");
  expect(readFileSync(`${scratch}/profile.html.1`, "utf8")).toBe("earlier");
  await page.goto(`file://${scratch}/profile.html#view=timeline`);
  expect(await readRate()).toMatch(/bit\/s$/);

  watch("--outfile run.html --height 500 --mintime 0.3 --bytes");
  await page.goto(`file://${scratch}/run.html#view=timeline`);
  expect(await readRate()).toMatch(/B\/s$/);
  expect((await page.locator(".stage").boundingBox()).height).toBe(500);
  const logs = ["algotimeregister.out", "mantidprofile.txt", "mantiddisk.txt"].map(
    (name) => `${scratch}/${name}`,
  );
  const end = table("summary", ...logs).find(({ key }) => key === "duration_ns").value;
  const { end_ns } = table("spans", ...logs).find(({ name }) => name === "Brief");
  const brief = await pointAt(page, /^Thread 1/, 1, (end_ns - 3e7) / end);
  const hidden = await pixelAt(page, brief);
  await page.getByLabel("Hide spans up to 300 ms").uncheck();
  await painted(page);
  expect(await pixelAt(page, brief)).not.toEqual(hidden);
});

test("a range of spans that are 30,000 deep has a frame for each", async ({ page, open, scratch }) => {
  const depth = 30_000;
  const calls = Array.from({ length: depth }, (_, at): [string, number, number] => ["Deep", at, 1e9 - at]);
  await open("served", timingLog(`${scratch}/deep.out`, calls));
  await selectRange(page, 0.2, 0.8);
  await expect(page.locator(".pane .frame")).toHaveCount(depth + 1, { timeout: 60_000 });
});
