// The timeline's figures are right, and nothing of them is cut without a way to reach it.

import { execFileSync, spawnSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { repeated, trace, waitingTask } from "./made-up";
import { button, expect, field, PERFLOOM, perfloom, pointAt, project, table, test, WAYS } from "./support";
import { inkedColumns, lane, openAt, pane, rangeFigures, reopen, title } from "./timeline-support";

const WHOLE_RUN = "range=0,1000000000000,0,1000";

for (const way of WAYS) {
  test(`${way}: a killed job's sleep, memory and open span are shown as they were`, async ({
    page,
    visit,
    scratch,
  }) => {
    const [sdk, program, recording] = ["sdk", "killed", "out"].map((name) => `${scratch}/${name}`);
    perfloom("sdk", "--prefix", sdk);
    const linking = [`-I${sdk}/include`, `-L${sdk}/lib`, `-Wl,-rpath,${sdk}/lib`, "-lperfloom_stamp"];
    execFileSync("cc", ["-g", "-O1", project("viewer/tests/killed.c"), ...linking, "-o", program]);
    spawnSync(PERFLOOM, ["record", "-q", "-o", recording, "--", program]);
    await visit(way, recording);
    await openAt(page, WHOLE_RUN);

    await button(pane(page), "Samples").click();
    const figures = await rangeFigures(page);
    const functions = table("functions", recording);
    for (const name of ["crunch", "usleep"]) {
      const rows = functions.filter((row) => row.function === name && /^(CPU|BLOCK)TIME/.test(row.metric));
      const sampled = rows.reduce((sum, row) => sum + row.inclusive * 1e9, 0);
      // Only samples that overlap, or that reach past the run's end, lose any of their time.
      expect(figures[name][1]).toBeLessThan(sampled * 1.001);
      expect(figures[name][1]).toBeGreaterThan(sampled / 2);
    }
    await pane(page).locator("tbody").getByRole("link", { name: "crunch" }).click();
    await expect(button(page, "Call paths")).toHaveAttribute("aria-current", "page");

    await openAt(page, "");
    for (const name of [/^Memory$/, "Memory at stamps"]) {
      const { y, height } = await lane(page, name).boundingBox();
      const heights = (await inkedColumns(page, y, height)).filter((inked) => inked > 0);
      // The very last column is only partly covered, and another may lie on a line of the grid.
      expect(Math.max(...heights.slice(-4))).toBeGreaterThan(0.8 * Math.max(...heights));
    }
    await page.getByRole("searchbox").fill("doomed");
    await page.keyboard.press("Enter");
    await expect(title(page)).toContainText("unfinished");
  });

  test(`${way}: a name within itself has one total, in a range and in the table`, async ({
    page,
    visit,
    scratch,
  }) => {
    const input = trace(`${scratch}/nest.json`, [
      { name: "refine", start: 0, end: 90 },
      { name: "split", start: 10, end: 70 },
      { name: "refine", start: 20, end: 50 },
      { name: "refine", start: 100, end: 110 },
    ]);
    await visit(way, input);
    await openAt(page, WHOLE_RUN);
    const { self_ns, total_ns, count } = table("names", input).find((row) => row.name === "refine");
    expect([self_ns, total_ns, count]).toEqual([70_000, 100_000, 3]);
    expect((await rangeFigures(page)).refine).toEqual([70_000, 100_000, 3]);
  });

  test(`${way}: 56,000 children of 700 names are all counted, and all can be reached`, async ({
    page,
    visit,
    scratch,
  }) => {
    // The name k0 has the least time, and so comes last.
    const children = repeated(56_000, (at) => ({
      name: `k${at % 700}`,
      start: 4 * at,
      end: 4 * at + (at % 700 ? 2 : 1),
    }));
    await visit(way, trace(`${scratch}/many.json`, [{ name: "outer", start: 0, end: 224_000 }, ...children]));
    await openAt(page, "span=0");
    await expect(pane(page).locator(".child").first()).toHaveText("k180 ×, 160 µs");
    for (const shown of [200, 400, 600])
      await button(pane(page), `${shown} of 700 are shown. Show more`).click();
    await expect(pane(page).locator(".child").last()).toHaveText("k080 ×, 80.0 µs");

    await openAt(page, WHOLE_RUN);
    await expect(pane(page).locator(".listing")).toContainText("701");
    await button(pane(page).locator(".listing"), /^Show /).click();
    await expect(pane(page).locator("tbody tr").last()).toContainText("k0");
  });

  test(`${way}: a large count keeps its digits`, async ({ page, visit, scratch }) => {
    const values = [0, 100].map((ts) => ({
      ph: "C",
      name: "cells",
      pid: 1,
      ts,
      args: { cells: 123_456_789_012 },
    }));
    await visit(way, trace(`${scratch}/count.json`, [{ name: "step", start: 0, end: 100 }], values));
    await openAt(page, "");
    await page.mouse.move(...(await pointAt(page, "cells", 0, 0.5)));
    await expect(page.getByRole("tooltip")).toContainText("123,456,789,012");
  });

  test(`${way}: a click selects the whole of a sampled frame, across many tiles`, async ({
    page,
    visit,
    scratch,
  }) => {
    const leaves = repeated(6000, (at) => ({
      name: `leaf${at % 2}`,
      start: 1000 + 10 * at,
      end: 1005 + 10 * at,
    }));
    const frames = [
      { name: "main", start: 0, end: 100_000 },
      { name: "solve", start: 1000, end: 61_000 },
      ...leaves,
    ];
    await visit(
      way,
      trace(
        `${scratch}/frames.json`,
        frames.map((frame) => ({ ...frame, isSampled: true })),
      ),
    );
    await openAt(page, "time=30000000,31000000");
    await page.mouse.click(...(await pointAt(page, "Sampled stacks", 1, 0.5)));
    await expect(title(page)).toContainText(/^solve.*for 60.0 ms, 1.00 ms to 61.00 ms/);
    expect((await rangeFigures(page)).leaf0).toEqual([15e6, 15e6]);
    await reopen(page, /frame=\d+,1,1000000/);
    await expect(title(page)).toContainText("for 60.0 ms");
    await title(page).getByRole("link", { name: "solve" }).click();
    await expect(button(page, "Call paths")).toHaveAttribute("aria-current", "page");
  });

  test(`${way}: every wait can be reached, and the address keeps the chosen one`, async ({
    page,
    visit,
    scratch,
  }) => {
    await visit(way, waitingTask(`${scratch}/prof_0.txt`, 250));
    await openAt(page, "time=150000000,151000000");
    const [heading, chosen] = [pane(page).locator(".waits h3"), pane(page).locator(".wait[open] summary")];
    await page.mouse.click(...(await pointAt(page, /CPU 1/, 0, 0.25)));
    await expect(heading).toHaveText("Waits (101 to 200 of 250)");
    await expect(chosen).toHaveText("500 µs from 150.00 ms");
    await expect(chosen).toBeInViewport();

    await button(pane(page), "Later waits").click();
    await expect(heading).toHaveText("Waits (201 to 250 of 250)");
    await pane(page).getByText("from 250.00 ms").click();
    await reopen(page, /wait=250000000/);
    await expect(chosen).toHaveText("500 µs from 250.00 ms");
    await expect(chosen).toBeInViewport();
  });

  test(`${way}: an SProf file has its memory curve`, async ({ page, visit }) => {
    const input = project("examples/sprof/SProf.txt");
    await visit(way, input);
    await openAt(page, "");
    const [before, after] = table("marks", input).slice(1, 3);
    const middle = (before.time_ns + after.time_ns) / 2;
    await openAt(page, `time=${middle - 1000},${middle + 1000}`);
    for (const [name, curve, column] of [
      [/^Memory$/, "resident", "rss_bytes"],
      ["Virtual memory", "virtual", "vm_bytes"],
    ] as const) {
      await page.mouse.move(...(await pointAt(page, name, 0, 0.5)));
      const mebibytes = (before[column] + after[column]) / 2 / 2 ** 20;
      await expect(field(page.getByRole("tooltip"), curve)).toHaveText(`${mebibytes.toPrecision(3)} MiB`);
    }
  });

  test(`${way}: a GPU that the monitor watched has its curves`, async ({ page, visit, scratch }) => {
    const [node, device] = ["sys/class/kfd/kfd/topology/nodes/1", "sys/class/drm/renderD128/device"];
    const files = {
      "dev/kfd": "",
      "dev/dri/renderD128": "",
      [`${node}/gpu_id`]: "100",
      [`${node}/properties`]: "simd_count 440\ngfx_target_version 90010\ndrm_render_minor 128\nunique_id 7",
      [`${device}/product_name`]: "Instinct MI0",
      [`${device}/gpu_busy_percent`]: "80",
      [`${device}/mem_info_vram_used`]: String(800 * 2 ** 20),
      [`${device}/mem_info_vram_total`]: String(2000 * 2 ** 20),
      [`${device}/hwmon/hwmon4/power1_average`]: "91000000",
      // The job holds the GPU until the recording has two looks at it.
      job: `own=sys/class/kfd/kfd/proc/$$; mkdir -p $own; echo 5000 >$own/vram_100; exec 7<dev/kfd
            until [ $("$1" table counters out | grep -c gpu_power) -ge 2 ]; do sleep 0.3; done`,
    };
    for (const [path, text] of Object.entries(files)) {
      mkdirSync(dirname(`${scratch}/${path}`), { recursive: true });
      writeFileSync(`${scratch}/${path}`, `${text}\n`);
    }
    const env = { ...process.env, PERFLOOM_GPU_ROOT: scratch };
    execFileSync(PERFLOOM, ["record", "-q", "-o", "out", "--", "sh", "job", PERFLOOM], {
      cwd: scratch,
      env,
      stdio: "pipe",
      timeout: 100_000,
    });
    const looks = table("counters", `${scratch}/out`).filter((row) => row.name === "gpu_power");
    const [first, last] = [looks.at(-2).time_ns, looks.at(-1).time_ns];
    await visit(way, `${scratch}/out`);
    await openAt(page, `time=${first},${last}`);
    await expect(lane(page, "Instinct MI0")).toBeInViewport();
    for (const [name, curve, value] of [
      ["GPU busy", "busy", "80%"],
      ["GPU memory", "all processes", "800 MiB"],
      ["GPU power", "power", "91 watts"],
    ]) {
      await page.mouse.move(...(await pointAt(page, name, 0, 0.5)));
      await expect(field(page.getByRole("tooltip"), curve)).toHaveText(value);
    }
  });
}
