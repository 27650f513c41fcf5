// The details of an MPI call: whom it waited for and why, and its messages.

import type { Call, CallMessage, CallWait, Item } from "../data/types";
import { type Child, h } from "../dom";
import { bytes, count, duration, percent } from "../format";
import type { Context } from "../view";
import { pairs } from "../widgets/tooltip";
import { column, type Follow, linkToFunction, longList, spanLink } from "./fields";

/** By the kinds of the table `wait-states`. */
const REASONS: Record<string, string> = {
  "late-sender": "The sender came late",
  "late-receiver": "The receiver came late",
  barrier: "Another rank came late to the barrier",
  "all-to-all": "Another rank came late to the collective",
  "one-to-all": "The root came late",
  "all-to-one": "Another rank came late to the root",
  init: "Another rank started MPI late",
  finalize: "Another rank ended MPI late",
  unfinished: "The call never returned",
};

/** The function is given as text or as a link. */
export function causeOf({ causeRank, causeFunction }: CallWait, show: (name: string) => Child): Child[] {
  return causeFunction ? [`rank ${causeRank}, in `, show(causeFunction)] : [`rank ${causeRank}`];
}

function waitColumn(context: Context, item: Item, wait: CallWait, follow: Follow): HTMLElement {
  const { time, kind, late, causeRank } = wait;
  return h(
    "section.wide",
    {},
    h("h3", {}, "Wait"),
    pairs([
      ["Waited", `${duration(time)} (${percent(time, item.end - item.start)} of the call)`],
      ["Why", REASONS[kind] ?? kind],
      late !== null && ["Until", spanLink(`${late.name} on rank ${late.rank}`, late.span, follow)],
      causeRank !== null && ["Cause", causeOf(wait, (name) => linkToFunction(context, name))],
    ]),
  );
}

function messageLine({ isSent, span, rank, size, tag }: CallMessage, follow: Follow): HTMLElement {
  const peer = rank === null ? "an unknown rank" : `rank ${rank}`;
  return h(
    "div",
    {},
    `${isSent ? "Sent" : "Received"} ${size === null ? "" : `${bytes(size)} `}${isSent ? "to" : "from"} `,
    span === null ? peer : spanLink(peer, span, follow),
    tag !== null && h("span.faint", {}, `tag ${tag}`),
  );
}

export function callColumns(context: Context, item: Item, { wait, messages }: Call, follow: Follow): Child[] {
  return [
    wait !== null && waitColumn(context, item, wait, follow),
    messages.length > 0 &&
      column(
        `Messages (${count(messages.length)})`,
        longList(messages, (message) => messageLine(message, follow)),
      ),
  ];
}
