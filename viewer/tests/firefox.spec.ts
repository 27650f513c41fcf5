// The main jobs in the system's Firefox. Playwright drives only its own build of that, so Puppeteer does it here.

import { type ChildProcess, execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { pathToFileURL } from "node:url";
import type { Browser, Page } from "puppeteer-core";
import { ring } from "./ranks";
import { test as base, expect, PERFLOOM, perfloom, project, WAYS } from "./support";

const executablePath =
  process.env.FIREFOX ??
  spawnSync("sh", ["-c", "command -v firefox-esr"], { encoding: "utf8" }).stdout.trim();

/** Firefox's own traffic needs names, and the test's needs none. */
const extraPrefsFirefox = { "network.dns.disabled": true, "network.proxy.type": 0 };

const textOf = (page: Page, selector: string) =>
  page.$$eval(selector, (found) => found.map((element) => element.textContent).join("\n"));
const shows = (page: Page, selector: string, text: string | RegExp) =>
  expect.poll(() => textOf(page, selector)).toMatch(text);
const click = (page: Page, selector: string, text: string) =>
  page.locator(`${selector}::-p-text(${text})`).click();

/** Waits until a good part of a canvas is painted. */
async function drawn(page: Page, selector: string): Promise<void> {
  const paintedShare = (selector: string) => {
    const canvas = document.querySelector<HTMLCanvasElement>(selector);
    const data = canvas?.width
      ? canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data
      : [0];
    return data.filter((value, at) => at % 4 === 3 && value > 0).length / (data.length / 4);
  };
  await expect.poll(() => page.evaluate(paintedShare, selector)).toBeGreaterThan(0.02);
}

async function ranksAndTimeline(page: Page): Promise<void> {
  await shows(page, ".findings", "load-imbalance");
  await drawn(page, ".ranks canvas");
  await page.locator(".ranks canvas").click({ offset: { x: 600, y: 52 + 2.5 * 34 } });
  await expect.poll(() => page.evaluate(() => location.hash)).toContain("ranks=2");
  await drawn(page, ".plot");
  await page.keyboard.press("/");
  await page.keyboard.type("solve");
  await shows(page, ".search output", /\d hits/);
  await page.keyboard.press("Enter");
  await shows(page, ".pane", /solve.*[39]\.00 ms/s);
  await click(page, "header button", "Communication");
  await drawn(page, ".matrix canvas");
  await shows(page, "tbody", "0 → 14");
  await click(page, "header button", "Tables");
  await shows(page, "nav.side summary", "empty");
  await click(page, "nav.side button", "messages");
  await shows(page, "thead", "from_rank");
}

async function memoryAndCallPaths(page: Page): Promise<void> {
  await click(page, "header button", "Files");
  await shows(page, "tbody", /mesh\.bin.*400 KiB/);
  await click(page, "header button", "Memory");
  await drawn(page, ".drawing");
  await click(page, "button", "Flame graph at the peak");
  await click(page, ".frame", "make_halo");
  await shows(page, ".source", "malloc(32 << 20)");
}

interface Fixtures {
  /** Opens an input in a new tab, and gives that. */
  inFirefox(way: (typeof WAYS)[number], input: string): Promise<Page>;
}

const test = base.extend<Fixtures, { firefox: Browser }>({
  firefox: [
    async ({ browserName: _ }, use) => {
      const { launch } = await import("puppeteer-core");
      const browser = await launch({
        browser: "firefox",
        executablePath,
        extraPrefsFirefox,
        timeout: 120_000,
      });
      await use(browser);
      await browser.close();
    },
    { scope: "worker", timeout: 150_000 },
  ],
  inFirefox: async ({ firefox }, use) => {
    const [page, faults] = [await firefox.newPage(), []];
    let server: ChildProcess | undefined;
    page.setDefaultTimeout(100_000);
    page.on("pageerror", (error) => faults.push(String(error)));
    await page.setViewport({ width: 1400, height: 900 });
    await use(async (way, input) => {
      if (way === "file") {
        perfloom("report", "-o", `${input}.html`, input);
        await page.goto(pathToFileURL(`${input}.html`).href);
      } else {
        server = spawn(PERFLOOM, ["serve", "--port", "0", input], { stdio: ["ignore", "pipe", "ignore"] });
        await page.goto((await once(createInterface(server.stdout), "line"))[0]);
      }
      return page;
    });
    const complaint = await textOf(page, "[role=alert]").catch(String);
    await page.close();
    server?.kill();
    expect([...faults, complaint]).toEqual([""]);
  },
});

const isSkipped = !executablePath && !process.env.CI;
if (isSkipped) console.error("SKIPPED the viewer's tests in Firefox: they need firefox-esr");
test.skip(isSkipped);

for (const way of WAYS) {
  test(`${way}, in Firefox: from the overview to a rank, a search, the matrix and a table`, async ({
    inFirefox,
    scratch,
  }) => {
    await ranksAndTimeline(await inFirefox(way, ring(`${scratch}/ring.json`, 4, 2)));
  });

  test(`${way}, in Firefox: from a recording's files and heap to the flame graph and the source`, async ({
    inFirefox,
    scratch,
  }) => {
    const [program, recording] = ["holding", "out"].map((name) => `${scratch}/${name}`);
    execFileSync("cc", ["-g", "-O1", project("viewer/tests/holding.c"), "-o", program]);
    perfloom("record", "-q", "-o", recording, "--", program, `${scratch}/mesh.bin`);
    await memoryAndCallPaths(await inFirefox(way, recording));
  });
}
