import { execFileSync } from "node:child_process";
import { button, expect, field, find, perfloom, project, selectRange, test, WAYS } from "./support";

for (const way of WAYS) {
  test(`${way}: a recording shows its resources, spans, stamps, samples and source`, async ({
    page,
    open,
    scratch,
  }) => {
    const [sdk, program, recording] = ["sdk", "sampled", "out"].map((name) => `${scratch}/${name}`);
    perfloom("sdk", "--prefix", sdk);
    const linking = [`-I${sdk}/include`, `-L${sdk}/lib`, `-Wl,-rpath,${sdk}/lib`, "-lperfloom_stamp"];
    execFileSync("cc", ["-g", "-O1", project("viewer/tests/sampled.c"), ...linking, "-o", program]);
    perfloom("record", "-o", recording, "--", program);
    await (way === "file"
      ? page.goto(`file://${recording}/report.html#view=timeline`)
      : open(way, recording));

    const pane = page.locator(".pane");
    await expect(page.getByRole("treeitem").nth(1)).toContainText("fill factor");
    await find(page, "phase_done", "2 hits");
    await expect(field(pane, "Note")).toHaveText("first");
    await expect(field(pane, "Resident memory")).toContainText("iB");
    await page.keyboard.press("w");
    await selectRange(page, 0.2, 0.8);
    await expect(pane.locator(".frame").nth(1)).toHaveText("phase");
    await button(pane, "Samples").click();
    await expect(pane.locator("tbody td").first()).toHaveText("grind");

    await button(page, "Call paths").click();
    await page.locator('.frame:text-is("grind")').click();
    await expect(page.locator(".source [aria-current]")).toContainText("sum += step");
    await expect(page.locator(".source tr", { hasText: "sum += step" })).toContainText(/(9\d|100)\.\d%/);
  });
}
