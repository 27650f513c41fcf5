// Runs the program, and opens what it makes. A test fails if its page logs an error or asks for anything
// from outside.

import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync } from "node:fs";
import { resolve } from "node:path";
import { createInterface } from "node:readline";
import { pathToFileURL } from "node:url";
import { test as base, expect, type Locator, type Page } from "@playwright/test";

export { expect };

export const project = (path: string) => resolve(import.meta.dirname, "../..", path);
export const PERFLOOM = process.env.PERFLOOM ?? project("target/debug/perfloom");

export function perfloom(...words: string[]): string {
  return execFileSync(PERFLOOM, words, { encoding: "utf8", stdio: "pipe", maxBuffer: 1 << 28 });
}

export function table(name: string, ...input: string[]) {
  return JSON.parse(perfloom("table", name, "--format", "json", ...input));
}

export const WAYS = ["served", "file"] as const;

interface Fixtures {
  /** An empty directory. */
  scratch: string;
  /** Takes a way, and then inputs and flags. It stays on the view that the page opens on. */
  visit(way: (typeof WAYS)[number], ...words: string[]): Promise<void>;
  /** The same, and then goes to the timeline if there are spans, and else to the call paths. */
  open(way: (typeof WAYS)[number], ...words: string[]): Promise<void>;
}

export const test = base.extend<Fixtures>({
  scratch: async ({ browserName: _ }, use, info) => {
    mkdirSync(info.outputDir, { recursive: true });
    await use(info.outputDir);
  },
  page: async ({ page }, use) => {
    const faults: string[] = [];
    let home: string | undefined;
    page.on(
      "console",
      (message) => ["error", "warning"].includes(message.type()) && faults.push(message.text()),
    );
    page.on("pageerror", (error) => faults.push(String(error.stack)));
    page.on("dialog", (dialog) => faults.push(dialog.message()));
    page.on("request", (request) => {
      if (request.isNavigationRequest()) home = request.url().split("#")[0];
      if (!request.url().startsWith(home ?? "") && !/^(data|blob):/.test(request.url()))
        faults.push(request.url());
    });
    await use(page);
    await expect(page.getByRole("alert")).toBeHidden();
    expect(faults).toEqual([]);
  },
  open: async ({ page, visit }, use) => {
    await use(async (way, ...words) => {
      await visit(way, ...words);
      await leaveOverview(page);
    });
  },
  visit: async ({ page, scratch }, use) => {
    const servers: ChildProcess[] = [];
    await use(async (way, ...words) => {
      if (way === "file") {
        perfloom("report", "--force", "-o", `${scratch}/page.html`, ...words);
        await page.goto(pathToFileURL(`${scratch}/page.html`).href);
      } else {
        const server = spawn(PERFLOOM, ["serve", "--port", "0", ...words], {
          stdio: ["ignore", "pipe", "ignore"],
        });
        servers.push(server);
        await page.goto((await once(createInterface(server.stdout), "line"))[0]);
      }
    });
    await page.goto("about:blank");
    for (const server of servers) server.kill();
  },
});

/** Goes to the timeline if the headline tells of spans or there are no call paths, and else to those. */
export async function leaveOverview(page: Page): Promise<void> {
  const hasSpans = /\d spans?\b/.test(await page.locator(".headline h2").innerText());
  const tabs = await page.locator("header nav button").allInnerTexts();
  const wanted = [hasSpans && "Timeline", "Call paths", "Timeline"].find((title) => tabs.includes(title));
  if (wanted) await button(page.locator("header"), wanted).click();
}

export const button = (within: Page | Locator, name: string | RegExp) =>
  within.getByRole("button", { name, exact: true });

/** The value beside `key` in a list of fields. */
export const field = (within: Locator, key: string) => within.locator(`dt:text-is("${key}") + dd`).first();

/** Waits until the timeline is drawn from all the tiles that it needs. */
export async function painted(page: Page): Promise<void> {
  await page.evaluate(() => new Promise(requestAnimationFrame));
  await expect(page.locator(".plot")).toHaveAttribute("aria-busy", "false");
}

export function stateOf(page: Page, key: string): number[] | undefined {
  return new URLSearchParams(new URL(page.url()).hash.slice(1)).get(key)?.split(",").map(Number);
}

/** Where a share of the whole run lies on the screen, in one row of the first lane with that name. */
export async function pointAt(
  page: Page,
  lane: string | RegExp,
  row: number,
  share: number,
): Promise<[number, number]> {
  await painted(page);
  const label = await page.getByRole("treeitem").filter({ hasText: lane }).first().boundingBox();
  const plot = await page.locator(".plot").boundingBox();
  return [plot.x + (plot.width * share) / 1.005, label.y + 11 + 18 * row];
}

/** The red, green, blue and alpha that the timeline has there. */
export function pixelAt(page: Page, point: [number, number]): Promise<number[]> {
  return page.locator(".plot").evaluate((plot: HTMLCanvasElement, [x, y]) => {
    const { left, top } = plot.getBoundingClientRect();
    const pen = new OffscreenCanvas(1, 1).getContext("2d");
    pen.drawImage(plot, -Math.round(x - left), -Math.round(y - top));
    return [...pen.getImageData(0, 0, 1, 1).data];
  }, point);
}

/** Drags along the ruler between two shares of its width. */
export async function selectRange(page: Page, from: number, to: number): Promise<void> {
  await painted(page);
  const { x, y, width } = await page.locator(".ruler").boundingBox();
  await page.mouse.move(x + from * width, y + 10);
  await page.mouse.down();
  await page.mouse.move(x + to * width, y + 10, { steps: 3 });
  await page.mouse.up();
}

export async function downloaded(page: Page): Promise<string> {
  const [download] = await Promise.all([page.waitForEvent("download"), button(page, "Download CSV").click()]);
  return Buffer.concat(await (await download.createReadStream()).toArray()).toString();
}

/** Types into the search box, and goes to the first hit. */
export async function find(page: Page, text: string, status: string | RegExp): Promise<void> {
  await page.getByRole("searchbox").fill(text);
  await expect(page.locator(".search output")).toHaveText(status);
  await page.keyboard.press("Enter");
  await page.keyboard.press("Escape");
}
