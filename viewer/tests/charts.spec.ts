import { execFileSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { hoverAt } from "./drawings";
import { ring } from "./ranks";
import { button, expect, field, PERFLOOM, perfloom, project, stateOf, table, test, WAYS } from "./support";

/** Where the middle of a cell is, in a matrix with `along` cells along a side. */
const cell = (row: number, column: number, along: number) => (width: number) =>
  [58 + ((width - 59) * (column + 0.5)) / along, 38 + ((width - 59) * (row + 0.5)) / along] as const;

for (const way of WAYS) {
  test(`${way}: the matrix has the bytes of the table of messages, and leads to a pair`, async ({
    page,
    open,
  }) => {
    const trace = project("tests/data/otf2/made");
    await open(way, trace);
    await button(page, "Communication").click();
    const [matrix, tooltip] = [page.locator(".matrix canvas"), page.getByRole("tooltip")];
    for (const { from_rank: from, to_rank: to, count, bytes } of table("messages", trace)) {
      await hoverAt(matrix, cell(from, to, 4));
      await expect(tooltip).toContainText(`From rank ${from} to rank ${to}`);
      await expect(field(tooltip, "Bytes")).toHaveText(`${bytes} B`);
      await expect(field(tooltip, "Messages")).toHaveText(String(count));
    }
    await hoverAt(matrix, cell(1, 0, 4));
    await expect(field(tooltip, "Messages")).toHaveText("0");
    await expect(page.locator("tbody tr").first()).toHaveText("0 → 13204 B71.8%");
    await expect(button(page, "Memory")).toBeHidden();
    await matrix.click({ position: await hoverAt(matrix, cell(2, 0, 4)) });
    await expect.poll(() => stateOf(page, "ranks")).toEqual([2, 0]);
    await expect(page.locator(".plot")).toBeVisible();
  });

  test(`${way}: the matrix of 1,000 ranks is entered down to single pairs`, async ({
    page,
    open,
    scratch,
  }) => {
    await open(way, ring(`${scratch}/ring.json`, 1000, 617, 1));
    await button(page, "Communication").click();
    const [matrix, tooltip] = [page.locator(".matrix canvas"), page.getByRole("tooltip")];
    const position = await hoverAt(matrix, cell(10, 10, 125));
    await expect(tooltip).toContainText("From ranks 80–87 to ranks 80–87");
    await expect(field(tooltip, "Messages")).toHaveText("7");
    await matrix.click({ position });
    await expect(page.locator(".card h2").first()).toContainText("from ranks 48–111 to ranks 48–111");
    await hoverAt(matrix, cell(32, 33, 64));
    await expect(tooltip).toContainText("From rank 80 to rank 81");
    await expect(field(tooltip, "Messages")).toHaveText("1");
    await page.goBack();
    await expect(page.locator(".key")).toContainText("a cell sums 8 × 8 ranks");
  });

  test(`${way}: a recording shows its activities, its heap by call path, and its files by line`, async ({
    page,
    open,
    scratch,
  }) => {
    const [program, recording, saved] = ["holding", "out", "mesh.bin"].map((name) => `${scratch}/${name}`);
    execFileSync("cc", ["-g", "-O1", project("viewer/tests/holding.c"), "-o", program]);
    perfloom("record", "-q", "-o", recording, "--", program, saved);
    await open(way, recording);
    await button(page, "Overview").click();
    await expect(page.locator(".ranks h2")).toContainText("Workers over time");
    const activities = table("activities", recording);
    const whole = activities.reduce((sum, { time_ns: time }) => sum + time, 0);
    for (const { activity, time_ns: time } of activities.filter((row) => row.time_ns > whole / 100)) {
      const entry = await page
        .locator(".ranks .key > span", { hasText: activity })
        .locator(".faint")
        .innerText();
      expect(Math.abs(Number.parseFloat(entry) - (100 * time) / whole)).toBeLessThan(0.06);
    }

    await button(page, "Memory").click();
    const rows = page.locator("tbody tr");
    await expect(rows.nth(0)).toHaveText(
      /^make_meshholding.c:9called from main64.0 MiB66.\d%64.0 MiB64.0 MiB$/,
    );
    await expect(rows.nth(1)).toHaveText(/^make_haloholding.c:11called from main32.0 MiB33.\d%0 B32.0 MiB$/);
    // The scale ends at the peak of 96 MiB, so the second band reaches the top of the chart and the first two thirds.
    const tops = await page.locator("canvas").evaluate(async (canvas: HTMLCanvasElement) => {
      await new Promise(requestAnimationFrame);
      await new Promise(requestAnimationFrame);
      const { data, width } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
      return [...document.querySelectorAll("tbody .swatch")].slice(0, 2).map((swatch) => {
        const pen = new OffscreenCanvas(1, 1).getContext("2d");
        pen.fillStyle = getComputedStyle(swatch).backgroundColor;
        pen.fillRect(0, 0, 1, 1);
        const color = pen.getImageData(0, 0, 1, 1).data;
        const isAt = (at: number) =>
          at % 4 === 0 && color.every((value, part) => Math.abs(value - data[at + part]) < 3);
        return Math.floor(data.findIndex((_, at) => isAt(at)) / 4 / width);
      });
    });
    [8 + 272 / 3, 8].forEach((top, band) => {
      expect(Math.abs(tops[band] - top)).toBeLessThan(4);
    });
    await button(page, "Flame graph at the peak").click();
    await expect(page.getByLabel("Metric")).toHaveValue("PEAK (B)");
    await expect(page.locator(".frame", { hasText: "make_halo" })).toBeVisible();

    await button(page, "Files").click();
    await button(page, saved).click();
    await expect(page.locator("tbody tr", { hasText: saved }).locator("td")).toHaveText([
      saved,
      "1",
      "1",
      "",
      "",
      "100",
      "400 KiB",
      /s$/,
      "",
    ]);
    await expect(
      page.locator(".card", { hasText: "Lines that use" }).locator("tr", { hasText: "write" }),
    ).toContainText("100400 KiB4.00 KiB");
  });

  test(`${way}: a GPU shows when it was busy, and its kernels`, async ({ page, open, scratch }) => {
    const kernel = (name: string, ts: number, dur: number, stream: number) => ({
      ph: "X",
      cat: "kernel",
      name,
      ts,
      dur,
      pid: 0,
      tid: stream,
      args: { device: 0, stream },
    });
    const step = { ph: "X", cat: "cpu_op", name: "step", ts: 0, dur: 1000, pid: 9, tid: 9 };
    const traceEvents = [
      step,
      kernel("gemm", 0, 200, 7),
      kernel("gemm", 200, 100, 7),
      kernel("relu", 200, 200, 8),
    ];
    writeFileSync(`${scratch}/gpu.json`, JSON.stringify({ traceEvents }));
    await open(way, `${scratch}/gpu.json`);
    await button(page, "GPUs").click();
    await expect(page.locator(".curves h3")).toHaveText("Busy40.0%");
    for (const [share, busy] of [
      [0.25, "100%"],
      [0.7, "0%"],
    ] as const) {
      await hoverAt(page.locator("canvas"), (width) => [64 + (width - 64) * share, 40]);
      await expect(page.locator(".entry")).toHaveText(`Busy${busy}`);
    }
    await expect(page.locator("tbody tr")).toHaveText(["gemm2150 µs300 µs", "relu1200 µs200 µs"]);
    await button(page, "relu").click();
    await expect(page.getByRole("searchbox")).toHaveValue("relu");
  });

  test(`${way}: a recorded GPU shows its use, memory and power`, async ({ page, open, scratch }) => {
    // A made-up sysfs with one AMD GPU, which the job holds until the recording has its name and some readings.
    const [node, device] = ["sys/class/kfd/kfd/topology/nodes/1", "sys/class/drm/renderD128/device"];
    const files = {
      "dev/kfd": "",
      "dev/dri/renderD128": "",
      [`${node}/gpu_id`]: 100,
      [`${node}/properties`]: "simd_count 440\ngfx_target_version 90010\ndrm_render_minor 128\nunique_id 1",
      [`${device}/product_name`]: "Instinct MI0",
      [`${device}/gpu_busy_percent`]: 80,
      [`${device}/mem_info_vram_used`]: 3 << 28,
      [`${device}/mem_info_vram_total`]: 1 << 30,
      [`${device}/hwmon/hwmon4/power1_average`]: 91_000_000,
      job: `own=sys/class/kfd/kfd/proc/$$; mkdir -p $own; echo ${1 << 29} >$own/vram_100; exec 7<dev/kfd
            until "$PERFLOOM" table gpus out --format csv | grep -q 'MI0,[0-9]'; do sleep 0.2; done`,
    };
    for (const [path, text] of Object.entries(files)) {
      mkdirSync(dirname(`${scratch}/${path}`), { recursive: true });
      writeFileSync(`${scratch}/${path}`, `${text}\n`);
    }
    const env = { ...process.env, PERFLOOM, PERFLOOM_GPU_ROOT: scratch, PERFLOOM_USE_SAMPLING: "false" };
    execFileSync(PERFLOOM, ["record", "-q", "--no-agent", "-o", "out", "--", "sh", "job"], {
      cwd: scratch,
      env,
      stdio: "ignore",
      timeout: 100_000,
    });
    await open(way, `${scratch}/out`);
    await button(page, "GPUs").click();
    const [{ busy_percent: busy }] = table("gpus", `${scratch}/out`);
    await expect(page.locator(".card h2")).toHaveText("GPU 0Instinct MI0, rank 0");
    await expect(page.locator(".curves h3")).toHaveText([
      `Busy${busy.toFixed(1)}%`,
      "Memorypeak 512 MiB of 1.00 GiB",
      /^Powermean \d.* W$/,
    ]);
  });
}
