// What the colour of a frame says: whose code it is, what it does, or only its name.

import { ACTIVITIES, activityColor, activityMeaning } from "../activities";
import { cssColor, paleColor, warmColor } from "../color";
import { h } from "../dom";
import { isDark } from "../theme";
import type { Contexts } from "./contexts";
import type { CallNode } from "./tree";

export const COLORINGS = ["library", "activity", "name"] as const;

/** For the costliest libraries. None is near the warm hues of the user's own code. */
const LIBRARY_HUES = [250, 150, 310, 200, 115, 350, 280];

export interface Coloring {
  of(node: CallNode): string;
  legend: HTMLElement[];
}

function entry(name: string, color: string, title = ""): HTMLElement {
  return h("span", { title }, h("span.swatch", { style: `background:${color}` }), name);
}

/** What fills less of a flame graph than this share of one row is not in the key. */
const LEAST_AREA = 0.01;

/** How much of a flame graph each kind of frame fills, the most first. */
function byArea(data: Contexts, kindOf: (context: number) => string): Map<string, number> {
  const areas = new Map<string, number>();
  for (let context = 0; context < data.count; context++) {
    if (!data.isFrame(context) || data.parent(context) < 0) continue;
    const kind = kindOf(context);
    areas.set(kind, (areas.get(kind) ?? 0) + data.totalOf(context));
  }
  return new Map([...areas].sort((a, b) => b[1] - a[1]));
}

function byLibrary(data: Contexts, dark: boolean): Coloring {
  const areas = byArea(data, (context) => data.scope(context).library);
  const all = [...areas.keys()];
  const present = all.filter((library) => (areas.get(library) ?? 0) >= LEAST_AREA * data.total);
  const libraries = present.filter(Boolean);
  const color = (library: string) => paleColor(LIBRARY_HUES[libraries.indexOf(library)], dark);
  const named = libraries.slice(0, LIBRARY_HUES.length);
  const others = all.filter((library) => library && !named.includes(library));
  return {
    of: ({ family: { scope } }) => (scope.library ? color(scope.library) : warmColor(scope.name, dark)),
    legend: [
      ...(present.includes("") ? [entry("the program's own code", warmColor("", dark))] : []),
      ...named.map((library) => entry(library, color(library))),
      ...(others.length > 0 ? [entry("other libraries", color(""), others.join(", "))] : []),
    ],
  };
}

function byActivity(data: Contexts, dark: boolean): Coloring {
  const present = byArea(data, (context) => data.activity(context));
  return {
    of: ({ context }) => activityColor(data.activity(context ?? -1), dark),
    legend: ACTIVITIES.filter((name) => present.has(name)).map((name) =>
      entry(name, activityColor(name, dark), activityMeaning(name)),
    ),
  };
}

export function coloring(data: Contexts, by: (typeof COLORINGS)[number]): Coloring {
  const dark = isDark();
  const byName = () => ({ of: ({ name }: CallNode) => cssColor(name, dark), legend: [] });
  const { of, legend }: Coloring = { library: byLibrary, activity: byActivity, name: byName }[by](data, dark);
  return { of: (node) => (node.isFunction ? of(node) : "var(--line)"), legend };
}
