// `browser.mjs paint URL` prints the milliseconds from opening a served page to its complete timeline.
// `browser.mjs overview URL` prints those to its complete overview.
// `browser.mjs pan URL` prints the median and the 95th percentile of those between frames while the
// view moves sideways and down in every frame.

import { chromium } from "@playwright/test";
import { launchOptions } from "../chromium.mjs";

const [task, url] = process.argv.slice(2);
const browser = await chromium.launch(launchOptions);
const quantile = (values, share) => values.toSorted((a, b) => a - b)[Math.floor(values.length * share)];

async function open() {
  const page = await browser.newPage({ viewport: { width: 1600, height: 900 } });
  await page.goto(task === "overview" ? url : `${url}#view=timeline`, { waitUntil: "commit" });
  const done = task === "overview" ? ".overview:not([aria-busy]) .headline" : ".plot[aria-busy=false]";
  const painted = await page.waitForFunction(
    (done) => document.querySelector(done) && performance.now(),
    done,
  );
  return { page, milliseconds: await painted.jsonValue() };
}

async function pan() {
  const [plot, lanes] = [".plot", ".lanes"].map((selector) => document.querySelector(selector));
  const wheel = (motion) =>
    plot.dispatchEvent(new WheelEvent("wheel", { clientX: 400, cancelable: true, ...motion }));
  const frame = () => new Promise(requestAnimationFrame);
  wheel({ deltaY: -330 });
  wheel({ deltaY: -330 });
  const times = [await frame()];
  for (let step = 0; step < 300; step++) {
    wheel({ deltaX: 20 });
    lanes.scrollTop += 20;
    times.push(await frame());
  }
  return times.slice(1).map((time, at) => time - times[at]);
}

if (task !== "pan") {
  const rounds = [];
  for (let round = 0; round < 7; round++) {
    const { page, milliseconds } = await open();
    rounds.push(milliseconds);
    await page.close();
  }
  console.log(quantile(rounds, 0.5));
} else {
  const gaps = await (await open()).page.evaluate(pan);
  console.log(quantile(gaps, 0.5), quantile(gaps, 0.95));
}
await browser.close();
