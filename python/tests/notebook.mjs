// Opens a page that holds one cell's output, and uses the viewer in it. Fails on any error of the page.

import assert from "node:assert/strict";
import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";
import { launchOptions } from "../../viewer/chromium.mjs";

const { chromium } = createRequire(new URL("../../viewer/", import.meta.url))("@playwright/test");

const browser = await chromium.launch(launchOptions);
try {
  const page = await browser.newPage({ viewport: { width: 1200, height: 800 } });
  page.setDefaultTimeout(120_000);
  const faults = [];
  page.on("pageerror", (error) => faults.push(String(error)));
  page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
  await page.goto(pathToFileURL(process.argv[2]).href);

  const viewer = page.frameLocator("iframe");
  await viewer.locator(".overview:not([aria-busy]) .headline").waitFor();
  await viewer.getByRole("button", { name: "Timeline", exact: true }).click();
  await viewer.getByRole("searchbox").fill("top_level");
  await viewer.locator(".search output", { hasText: /\d/ }).waitFor();
  await page.keyboard.press("Enter");
  await viewer.locator(".pane h2", { hasText: "top_level" }).waitFor();
  await viewer.locator('.plot[aria-busy="false"]').waitFor();

  assert.equal(await page.frames()[1].evaluate(() => origin), "null");
  assert.deepEqual(faults, []);
} finally {
  await browser.close();
}
