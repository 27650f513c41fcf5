// Several ranks on the timeline: their calls, their messages, and showing only some.

import type { Page } from "@playwright/test";
import { repeated, trace } from "./made-up";
import { button, expect, field, pointAt, project, table, test, WAYS } from "./support";
import { inkedColumns, lane, openAt, pane, rangeFigures, title } from "./timeline-support";

/** Four ranks, whose calls `make.py` beside it lists. */
const MPI_RUN = project("tests/data/otf2/made/traces.otf2");

/** Each rank works in `solve` for 10 µs times its number and one. */
function ranks(directory: string, length: number): string[] {
  return repeated(length, (rank) =>
    trace(
      `${directory}/rank${rank}.json`,
      [
        { name: "main", start: 0, end: 1000 },
        { name: `solve${rank}`, start: 100, end: 110 + 10 * rank },
      ],
      [],
      { distributedInfo: { rank } },
    ),
  );
}

const rankLanes = (page: Page) => page.getByRole("treeitem").filter({ hasText: /^Process/ });

for (const way of WAYS) {
  test(`${way}: an MPI call tells its wait, the cause and its message`, async ({ page, visit }) => {
    const [longest] = table("wait-states", MPI_RUN);
    expect(longest).toMatchObject({ rank: 1, call: "MPI_Wait", count: 1, wait_ns: 30_000, cause_rank: 0 });
    const waiting = table("spans", MPI_RUN).find((span) => span.track === 5 && span.name === "MPI_Wait");
    await visit(way, MPI_RUN);
    await openAt(page, `span=${waiting.span}`);
    await expect(field(pane(page), "Waited")).toContainText("30.0 µs");
    await expect(field(pane(page), "Why")).toHaveText("The sender came late");
    await expect(field(pane(page), "Cause")).toHaveText(`rank 0, in ${longest.cause_function}`);
    await expect(pane(page)).toContainText(/Received .*B from rank 0/);
    await button(pane(page), "MPI_Send on rank 0").click();
    await expect(pane(page)).toContainText(/Sent .*B to rank 1/);
    await button(pane(page), "rank 1").click();
    await expect(title(page)).toContainText("MPI_Wait");
  });

  test(`${way}: a message is an arrow from its send to its receive`, async ({ page, visit }) => {
    await visit(way, MPI_RUN);
    // In this stretch, only the message that rank 0 sends at 120 µs crosses the heading of rank 1.
    await openAt(page, "time=110000,130000");
    const { y, height } = await lane(page, "Rank 1").boundingBox();
    const crossings = async () => {
      const columns = await inkedColumns(page, y + height / 2, 1);
      return columns.flatMap((inked, x) => (inked ? [110 + (20 * x) / columns.length] : []));
    };
    const times = await crossings();
    expect(times.length).toBeGreaterThan(0);
    for (const time of times) expect(time > 120 && time < 125).toBe(true);
    await page.keyboard.press("m");
    await expect(button(page, "Messages")).toHaveAttribute("aria-pressed", "false");
    expect(await crossings()).toEqual([]);
  });

  test(`${way}: the critical path of an MPI run can be shown`, async ({ page, visit }) => {
    await visit(way, MPI_RUN);
    await openAt(page, "step=0");
    await expect(page.locator(".critical output")).toHaveText(
      `${table("critical-path", MPI_RUN).length} steps`,
    );
  });

  test(`${way}: "Show" on a finding drops all that the timeline showed before`, async ({ page, visit }) => {
    const input = project("examples/legion-stencil-2n");
    const span = table("spans", input)[table("findings", input)[0].span];
    await visit(way, input);
    await openAt(page, "find=stencil&list=1&time=0,1000&y=500&step=0&ranks=1&range=0,1000,0,1000");
    await button(page, "Overview").click();
    await button(page.locator(".finding").first(), "Show the span").click();
    await expect(title(page)).toContainText(span.name);
    await expect(page.getByRole("searchbox")).toHaveValue("");
    await expect(page.locator(".hits")).toBeHidden();
    await expect(button(page, "Critical path")).toHaveAttribute("aria-pressed", "false");
    await expect(page.locator(".filter")).toContainText("Only");
    await expect(lane(page, table("tracks", input)[span.track].name)).toBeInViewport();
  });

  test(`${way}: many ranks open with a row each, whose spans can be clicked`, async ({
    page,
    visit,
    scratch,
  }) => {
    await visit(way, ...ranks(scratch, 20));
    await openAt(page, "");
    await expect(rankLanes(page)).toHaveCount(20);
    await expect(rankLanes(page).last()).toBeInViewport();
    await page.mouse.click(...(await pointAt(page, "rank 19", 0, 0.2)));
    await expect(title(page)).toContainText("solve19");
    await expect(field(pane(page), "Track")).toContainText("rank 19");
  });

  test(`${way}: only the ranks or tracks in the address are shown and summed`, async ({
    page,
    visit,
    scratch,
  }) => {
    const inputs = ranks(scratch, 20);
    await visit(way, ...inputs);
    await openAt(page, "ranks=3,11&range=0,1000000,0,1000");
    await expect(page.locator(".filter")).toContainText("Only ranks 3, 11");
    await expect(rankLanes(page)).toHaveCount(2);
    const figures = await rangeFigures(page);
    expect(Object.keys(figures).sort()).toEqual(["main", "solve11", "solve3"]);
    expect(figures.solve11).toEqual([120_000, 120_000, 1]);
    await button(page, "Show all").click();
    await expect(rankLanes(page).nth(12)).toBeAttached();
    await expect(pane(page).locator("tbody tr")).toHaveCount(21);

    const thread = table("tracks", ...inputs).find((track) => track.rank === 7 && track.kind === "thread");
    await openAt(page, `tracks=${thread.track}`);
    await expect(page.getByRole("treeitem")).toHaveText([/rank 7/, /^Thread/]);
    // A hit on another rank widens the view again.
    await page.getByRole("searchbox").fill("solve19");
    await page.keyboard.press("Enter");
    await expect(lane(page, "rank 19")).toBeInViewport();
  });
}
