// All that is known of one span or mark.

import type { Item } from "../data/types";
import { type Child, h } from "../dom";
import { count, duration, instant, percent } from "../format";
import type { Context } from "../view";
import { pairs, swatch } from "../widgets/tooltip";
import { abridged, column, folded, linkToFunction, listed, longList, spanLink } from "./fields";
import { trackName } from "./filter";
import { callColumns } from "./mpi-call";
import { type WaitOptions, waitSection } from "./waits";

/** The page without a version leads to the newest. Other names were given to `addTime`, and have none. */
function manualPage({ category, name }: Item): Child {
  const href = `https://docs.mantidproject.org/nightly/algorithms/${name}.html`;
  const isAlgorithm = category === "algorithm" && /^[A-Z][A-Za-z0-9]*$/.test(name);
  return isAlgorithm && h("a", { href, target: "_blank", rel: "noopener noreferrer" }, "Manual page ↗");
}

function times(context: Context, item: Item): HTMLElement {
  const { scene } = context;
  const { call, lane, title } = item;
  const total = item.end - item.start;
  const isMark = item.category === "mark";
  const atLeast = item.unfinished ? "at least " : "";
  return pairs([
    ["Track", lane === null ? "not shown" : trackName(scene.lanes, lane)],
    [isMark ? "At" : "Start", instant(item.start, total > 0 ? total / 1000 : 1000)],
    !isMark && ["Total", `${atLeast}${duration(total)} (${percent(total, scene.duration)} of the run)`],
    !isMark && ["Self", `${duration(item.own)} (${percent(item.own, total)} of its total)`],
    !!call?.function && [
      "Called in",
      [linkToFunction(context, call.function), call.place && h("span.faint", {}, call.place)],
    ],
    abridged(title) !== title && ["Full name", folded(title)],
  ]);
}

export function itemDetails(context: Context, item: Item, options: WaitOptions): Child[] {
  const { follow } = options;
  const children = item.children.length > 0 && [
    h("h3", {}, "Children"),
    longList(item.children, ({ name, count: calls, total, first }) =>
      h(
        "div.child",
        {},
        swatch(name),
        spanLink(name, first, follow),
        h("span.faint", {}, `${count(calls)} ×, ${duration(total)}`),
      ),
    ),
  ];
  return [
    h(
      "h2",
      {},
      swatch(item.name),
      h("span.name", {}, abridged(item.title)),
      item.category && h("span.tag", {}, item.category),
      item.unfinished &&
        h("span.tag.slow", { title: "It was still open when the input ended" }, "unfinished"),
      manualPage(item),
    ),
    h(
      "div.columns",
      {},
      column("Time", times(context, item), children),
      item.call && callColumns(context, item, item.call, follow),
      item.fields.length > 0 && column("Attributes", pairs(listed(item.fields, follow))),
      item.waitCount > 0 && waitSection(context, item, options),
    ),
  ];
}
