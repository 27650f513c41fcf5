// The findings, each with links to where it is.

import type { Finding } from "../data/types";
import { h } from "../dom";
import { duration } from "../format";
import * as state from "../state";
import type { Context } from "../view";

type Settings = Record<string, string | number | number[] | undefined>;

function links({ span, time, call }: Finding, context: Context): HTMLElement[] {
  const link = (title: string, view: "timeline" | "calls", settings: Settings) => {
    const onclick = () => {
      state.checkpoint();
      for (const [key, value] of Object.entries(settings)) state.set(key, value);
      context.open(view);
    };
    return h("button.link", { onclick }, title);
  };
  const unselected = { span: undefined, mark: undefined, range: undefined, time: undefined };
  const found: HTMLElement[] = [];
  if (call) {
    const settings = { shape: "flame", metric: call.metric, node: call.keys, widen: undefined };
    found.push(link("Show the function", "calls", settings));
  }
  if (span !== null) found.push(link("Show the span", "timeline", { ...unselected, span, seek: 1 }));
  if (time && context.scene.lanes.length > 0) {
    const range = [...time, 0, context.scene.lanes.length];
    found.push(link(`Show ${time.map(duration).join(" to ")}`, "timeline", { ...unselected, range }));
  }
  return found;
}

export function findingList(findings: Finding[], context: Context): HTMLElement {
  const item = (finding: Finding) =>
    h(
      `section.card.finding.${finding.severity}`,
      {},
      h("h2", {}, finding.rule, h("span.faint", {}, `${finding.severity}: ${finding.headline}`)),
      h("p", {}, finding.message),
      h("p.faint", {}, `Try: ${finding.advice}`),
      h("div.links", {}, links(finding, context)),
    );
  const none = h("section.card.finding.none", {}, h("h2", {}, "No findings"));
  return h("div.findings", {}, findings.length > 0 ? findings.map(item) : none);
}
