// The findings, each with links that show just what it speaks of.

import { showInCalls } from "../calls/show";
import { link } from "../charts/page";
import type { ChartName, Finding, Overview } from "../data/types";
import { type Child, h } from "../dom";
import { duration } from "../format";
import * as state from "../state";
import { showOnTimeline } from "../timeline/show";
import type { Context } from "../view";
import type { Linker } from "./verdict";

/** The chart that says more of a finding, with the rules that it is for. */
const CHARTS: [ChartName, title: string, rules: string[]][] = [
  ["memory", "Show the heap", ["leak"]],
  ["files", "Show the files", ["small-io", "blocked-on-io"]],
  ["communication", "Show the messages", ["small-messages", "slow-messages"]],
  ["gpus", "Show the GPUs", ["idle-gpu"]],
];

function timelineLinks({ span, time, call, ranks, tracks }: Finding, context: Context): Child[] {
  const whose = ranks.length > 0 ? `rank ${ranks.join(" and ")}` : "it";
  const show = (title: string, place: object) =>
    link(title, () => showOnTimeline(context, { ranks, tracks, ...place }));
  const isWhole = time?.[0] === 0 && time[1] >= context.scene.duration;
  const hasOnlyPlace = span === null && !time && ranks.length + tracks.length > 0;
  return [
    span !== null && show("Show the span", { span }),
    time &&
      show(
        isWhole
          ? `Show the whole run${ranks.length > 0 ? ` of ${whose}` : ""}`
          : `Show ${time.map(duration).join(" to ")}`,
        { time },
      ),
    hasOnlyPlace && show(`Show ${whose} on the timeline`, { name: call?.function }),
  ];
}

function links(finding: Finding, context: Context): Child[] {
  const { call, rule, ranks } = finding;
  const { charts, lanes } = context.scene;
  const showChart = (view: ChartName) => {
    state.checkpoint();
    for (const key of ["square", "path", `${view}-y`]) state.set(key, undefined);
    state.set("heap", view === "memory" ? ranks[0] : undefined);
    context.open(view);
  };
  return [
    call && link("Show the function", () => showInCalls(context, call)),
    ...(lanes.length > 0 ? timelineLinks(finding, context) : []),
    ...CHARTS.map(
      ([view, title, rules]) =>
        charts.includes(view) && rules.includes(rule) && link(title, () => showChart(view)),
    ),
  ];
}

export function findingList(
  { findings, doubts, canBeJudged }: Overview,
  context: Context,
  linked: Linker,
): HTMLElement {
  const item = (finding: Finding) =>
    h(
      `section.card.finding.${finding.severity}`,
      {},
      h("h2", {}, finding.rule, h("span.faint", {}, `${finding.severity}: ${finding.headline}`)),
      h("p", {}, linked(finding.message)),
      h("p.faint", {}, `Try: ${finding.advice}`),
      h("div.links", {}, links(finding, context)),
    );
  const isClean = findings.length === 0 && canBeJudged;
  const title = isClean ? "No findings" : findings.length > 0 ? "What limits this verdict" : "No verdict";
  const rest = h(
    isClean ? "section.card.finding.none" : "section.card.doubts",
    {},
    h("h2", {}, title),
    doubts.map((text) => h("p", {}, text)),
  );
  return h("div.findings", {}, findings.map(item), (findings.length === 0 || doubts.length > 0) && rest);
}
