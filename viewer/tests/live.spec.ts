// The job goes on only when the test tells it to, so that the test knows what each reading must come to hold.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import type { Page } from "@playwright/test";
import {
  test as base,
  button,
  expect,
  PERFLOOM,
  painted,
  perfloom,
  project,
  stateOf,
  table,
} from "./support";

interface Job {
  recording: string;
  /** Resolves when the job has run `added_later` once more. */
  goOn(): Promise<void>;
  end(): Promise<void>;
}

const test = base.extend<{ job: Job }>({
  job: async ({ scratch }, use) => {
    const [sdk, program, recording] = ["sdk", "growing", "out"].map((name) => `${scratch}/${name}`);
    perfloom("sdk", "--prefix", sdk);
    const linking = [
      `-I${sdk}/include`,
      `-L${sdk}/lib`,
      `-Wl,-rpath,${sdk}/lib`,
      "-lperfloom_stamp",
      "-pthread",
    ];
    execFileSync("cc", ["-g", "-O1", project("viewer/tests/growing.c"), ...linking, "-o", program]);
    const recorder = spawn(PERFLOOM, ["record", "-q", "-o", recording, "--", program], {
      stdio: ["pipe", "pipe", "ignore"],
    });
    const [exit, phases] = [once(recorder, "exit"), createInterface(recorder.stdout)[Symbol.asyncIterator]()];
    const end = async () => {
      recorder.stdin.end();
      await exit;
    };
    await phases.next();
    const goOn = async () => {
      recorder.stdin.write("\n");
      await phases.next();
    };
    await use({ recording, goOn, end });
    await end();
  },
});

/** While one reading gives way to the next, the page has a view of each. */
const shown = (page: Page, selector: string) => page.locator(`main > :not(.outgoing) ${selector}`);
const status = (page: Page) => page.locator(".live [role=status]");
const frame = (page: Page, name: string) => shown(page, ".frame").filter({ hasText: name });

/** A debug build reads so slowly that its pace may be minutes. Resuming has it read at once. */
async function readUntil(page: Page, check: () => Promise<void>): Promise<void> {
  await expect(async () => {
    if (await button(page, "Pause").isVisible()) await button(page, "Pause").click();
    const before = stateOf(page, "reading");
    await button(page, "Resume").click();
    await expect.poll(() => stateOf(page, "reading")).not.toEqual(before);
    await button(page, "Pause").click();
    await expect(page.locator(".outgoing")).toHaveCount(0);
    await check();
  }).toPass();
}

test("the timeline follows a job to its end, and keeps the zoom, the selection and the way back", async ({
  page,
  visit,
  job,
}) => {
  await visit("served", job.recording);
  await expect(status(page)).toContainText("Live");
  await button(page, "Pause").click();
  await expect(status(page)).toHaveText("Paused");
  await expect(page.locator(".outgoing")).toHaveCount(0);

  // The second thread's span follows the one of the main thread, which is about to get another.
  await page.evaluate(() => {
    location.hash = "view=timeline&span=1&time=1000000,200000000";
  });
  await expect(shown(page, ".pane")).toContainText("on_second_thread");
  await button(page, "Tables").click();
  await button(page, "Timeline").click();

  await job.goOn();
  await job.end();
  await button(page, "Resume").click();
  await expect(status(page)).toHaveText("The job has ended");
  await expect(button(page, "Pause")).toBeHidden();
  await painted(page);
  const spans = table("spans", job.recording).map(({ name }) => name);
  expect(spans).toEqual(["main_at_first", "added_later", "on_second_thread"]);
  await expect(page.locator(".pane")).toContainText("on_second_thread");
  await expect.poll(() => stateOf(page, "span")).toEqual([2]);
  expect(stateOf(page, "time")).toEqual([1_000_000, 200_000_000]);

  await page.goBack();
  await page.goBack();
  await expect(page.locator(".pane")).toContainText("on_second_thread");
  await expect.poll(() => stateOf(page, "span")).toEqual([2]);
});

test("call paths grow with their names, and keep the selected function", async ({ page, visit, job }) => {
  await visit("served", job.recording);
  await button(page, "Call paths").click();
  await readUntil(page, () => expect(frame(page, "main_at_first")).toHaveCount(1, { timeout: 1 }));
  await frame(page, "main_at_first").click();
  await expect(frame(page, "added_later")).toHaveCount(0);

  await job.goOn();
  await readUntil(page, () => expect(frame(page, "added_later")).toHaveCount(1, { timeout: 1 }));
  await expect(shown(page, ".frame.selected")).toContainText("main_at_first");
});

test("a page follows by itself and keeps its scroll, and one that was paused catches up when it must", async ({
  page,
  visit,
  job,
}) => {
  await page.setViewportSize({ width: 1400, height: 400 });
  await visit("served", job.recording);
  await button(page, "Pause").click();
  await expect(page.locator(".outgoing")).toHaveCount(0);
  await expect(page.locator(".cards")).toContainText("Still running");
  await page.locator(".overview").evaluate((view) => view.scrollTo({ top: 120 }));
  await expect.poll(() => stateOf(page, "overview-y")).toEqual([120]);

  // Another page has the server read twice more, so that it lets go of this one's reading.
  const [paused] = stateOf(page, "reading");
  const base = page.url().split("#")[0];
  for (let newest = paused; newest < paused + 2; )
    newest = (await (await page.request.get(`${base}api/news?reading=${newest}&now=true`)).json()).reading;
  await button(page, "Tables").click();
  await expect(shown(page, "tbody")).toContainText("duration_ns");
  await expect.poll(() => stateOf(page, "reading")[0]).toBeGreaterThan(paused + 1);

  await button(page, "Overview").click();
  await button(page, "Resume").click();
  await job.end();
  await expect(status(page)).toHaveText("The job has ended");
  await expect(page.locator(".headline")).toContainText("exit code 0");
  expect(await page.locator(".overview").evaluate((view) => view.scrollTop)).toBe(120);
});
