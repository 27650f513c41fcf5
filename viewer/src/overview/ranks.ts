// The picture of all ranks against time. In each column of a row, the activities are stacked by their shares.

import { ACTIVITIES, activityColor, activityMeaning } from "../activities";
import { AXIS_HEIGHT, columnTime, drawing, paintTimeAxis, type Sheet, timeText } from "../charts/drawing";
import { around } from "../charts/links";
import { card, colorSwatch, tableLink } from "../charts/page";
import type { ActivityChart, ActivityRow } from "../data/types";
import { h } from "../dom";
import { percent } from "../format";
import { isDark } from "../theme";
import { showOnTimeline } from "../timeline/show";
import type { Context } from "../view";

/** The rows share about this height, within the bounds for one row. */
const [ROWS_HEIGHT, THINNEST, THICKEST] = [240, 7, 34];

/** A title needs a row as high as this, or else several rows. */
const TITLE_HEIGHT = 15;

/** The ranks of a row travel in the address, which must not grow without bound. */
const MOST_RANKS_SHOWN = 2000;

/** A smaller share of the time would be listed as 0.0%. */
const LEAST_LISTED = 0.0005;

const [SUM_HEIGHT, UNUSUAL_HEIGHT, GAP] = [44, 18, 8];

interface Placed {
  row: ActivityRow;
  top: number;
  height: number;
  /** Beside it, if there is room. */
  title: string;
}

function inOrder({ shares }: ActivityRow) {
  return shares.toSorted((a, b) => ACTIVITIES.indexOf(a.activity) - ACTIVITIES.indexOf(b.activity));
}

function layOut({ all, rows, unusual }: ActivityChart): Placed[] {
  const placed: Placed[] = [];
  let top = 0;
  const add = (row: ActivityRow, height: number, title: string) => {
    placed.push({ row, top, height, title });
    top += height;
  };
  const height = Math.max(
    THINNEST,
    Math.min(rows.length > 1 ? THICKEST : SUM_HEIGHT, Math.floor(ROWS_HEIGHT / rows.length)),
  );
  const every = height >= TITLE_HEIGHT ? 1 : 2 * height >= TITLE_HEIGHT ? 2 : 4;
  if (rows.length > 1) {
    add(all, SUM_HEIGHT, all.title);
    top += GAP;
  }
  rows.forEach((row, at) => {
    add(row, height, at % every === 0 ? row.title : "");
  });
  if (unusual.length > 0) top += GAP;
  for (const row of unusual) add(row, UNUSUAL_HEIGHT, `unusual: ${row.title}`);
  return placed;
}

/** Cuts the middle, as a worker's name ends in its number. */
function fitted(pen: CanvasRenderingContext2D, text: string, room: number): string {
  let shown = text;
  for (let kept = Math.min(text.length, 60); kept > 8 && pen.measureText(shown).width > room; kept--)
    shown = `${text.slice(0, kept - 8)}…${text.slice(-8)}`;
  return shown;
}

function legend(all: ActivityRow): HTMLElement {
  const total = all.shares.reduce((sum, { time }) => sum + time, 0);
  const entries = inOrder(all)
    .filter(({ time }) => time >= LEAST_LISTED * total)
    .map(({ activity, time }) =>
      h(
        "span",
        { title: activityMeaning(activity) },
        colorSwatch(activityColor(activity, isDark())),
        activity,
        h("span.faint", {}, percent(time, total)),
      ),
    );
  return h("div.key", {}, entries);
}

export function rankPicture(context: Context, given: ActivityChart): HTMLElement {
  const hasRanks = given.all.ranks !== null;
  const chart = { ...given, all: { ...given.all, title: hasRanks ? "all ranks" : "all workers" } };
  const { all, length } = chart;
  const placed = layOut(chart);
  const columns = all.shares[0]?.percent.length ?? 1;
  const longest = Math.max(...placed.map(({ title }) => title.length));
  const left = Math.min(170, 16 + Math.ceil(6.5 * longest));
  const bottom = Math.max(...placed.map(({ top, height }) => top + height));

  function paintRow({ pen, inks, width }: Sheet, { row, top, height, title }: Placed): void {
    const x = (column: number) => left + Math.round((column * (width - left)) / columns);
    const [shares, room] = [inOrder(row), height - (height > 12 ? 2 : 1)];
    for (let column = 0; column < columns; column++) {
      const total = shares.reduce((sum, { percent }) => sum + (percent[column] ?? 0), 0);
      let below = top + room;
      for (const { activity, percent } of shares) {
        if (!percent[column]) continue;
        const own = (room * (percent[column] ?? 0)) / total;
        // Each band reaches to the top, where the next covers it, so that no seam shows between two.
        pen.fillStyle = activityColor(activity, isDark());
        pen.fillRect(x(column), top, x(column + 1) - x(column), below - top);
        below -= own;
      }
    }
    [pen.fillStyle, pen.textAlign] = [row === all ? inks.text : inks.faint, "right"];
    pen.fillText(fitted(pen, title, left - 8), left - 8, top + room / 2 + 0.5);
  }

  function show(row: ActivityRow, time: [number, number]): void {
    const [first = 0, last = 0] = row.ranks ?? [];
    const ranks = Array.from({ length: Math.min(last - first + 1, MOST_RANKS_SHOWN) }, (_, at) => first + at);
    const place = row === all ? {} : row.ranks ? { ranks } : { tracks: [row.track] };
    showOnTimeline(context, { ...place, time: around(time, length) });
  }

  function at(x: number, y: number, width: number) {
    const row = placed.find(({ top, height }) => top <= y && y < top + height)?.row;
    if (!row) return undefined;
    // A title stands for the whole run.
    const column = Math.min(columns - 1, Math.floor(((x - left) / (width - left)) * columns));
    const time: [number, number] = x < left ? [0, length] : columnTime(column, columns, length);
    const amounts = inOrder(row).map((it) => ({
      ...it,
      amount: x < left ? it.time : (it.percent[column] ?? 0),
    }));
    const total = amounts.reduce((sum, { amount }) => sum + amount, 0);
    const entries = amounts
      .filter(({ amount }) => amount > 0)
      .sort((a, b) => b.amount - a.amount)
      .map(({ activity, amount }) =>
        h(
          "p.entry",
          {},
          colorSwatch(activityColor(activity, isDark())),
          h("span", {}, activity),
          x < left ? percent(amount, total) : `${amount}%`,
        ),
      );
    return {
      hint: [
        h("h3", {}, row.title, h("span.faint", {}, x < left ? "the whole run" : timeText(time))),
        total > 0 ? entries : "No worker was alive.",
      ],
      click: context.scene.lanes.length > 0 ? () => show(row, time) : undefined,
    };
  }

  const picture = drawing({
    label: "What each rank did when",
    style: `height:${bottom + AXIS_HEIGHT}px`,
    paint(sheet) {
      for (const place of placed) paintRow(sheet, place);
      paintTimeAxis(sheet, left, length);
    },
    at,
  });
  const key = legend(all);
  key.append(h("span.spring"), tableLink(context, "activities"));
  const section = card(
    hasRanks ? "Ranks over time" : "Workers over time",
    "click to see that place on the timeline",
    picture,
    key,
  );
  section.classList.add("ranks");
  return section;
}
