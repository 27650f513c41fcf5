// The bar on top, and the switching between views.

import { CallsView } from "./calls/view";
import { FilesView } from "./charts/files";
import { GpusView } from "./charts/gpus";
import { MemoryView } from "./charts/memory";
import { TrafficView } from "./charts/traffic";
import type { Scene, Source } from "./data/types";
import { button, fill, h, reason } from "./dom";
import { duration } from "./format";
import { helpDialog } from "./help";
import { Follower } from "./live/follower";
import { handOver, until } from "./live/handover";
import { OverviewView } from "./overview/view";
import * as state from "./state";
import { TablesView } from "./tables/view";
import { applyTheme, onSystemTheme, toggleTheme } from "./theme";
import { TimelineView } from "./timeline/view";
import type { Context, View } from "./view";
import { hideTooltip } from "./widgets/tooltip";

interface Tab {
  id: string;
  title: string;
  make: new (context: Context) => View;
  view?: View;
}

function tabsOf(scene: Scene): Tab[] {
  const { charts } = scene;
  const all: (Tab | false)[] = [
    { id: "overview", title: "Overview", make: OverviewView },
    scene.lanes.length > 0 && { id: "timeline", title: "Timeline", make: TimelineView },
    scene.metrics.length > 0 && { id: "calls", title: "Call paths", make: CallsView },
    charts.includes("communication") && { id: "communication", title: "Communication", make: TrafficView },
    charts.includes("memory") && { id: "memory", title: "Memory", make: MemoryView },
    charts.includes("files") && { id: "files", title: "Files", make: FilesView },
    charts.includes("gpus") && { id: "gpus", title: "GPUs", make: GpusView },
    { id: "tables", title: "Tables", make: TablesView },
  ];
  return all.filter((tab) => tab !== false);
}

export function startShell(source: Source, firstScene: Scene): void {
  const [links, title, main, help] = [h("nav"), h("h1"), h("main"), helpDialog()];
  const complaint = h("p.banner.error", { role: "alert", hidden: true });
  let shown: View | undefined;
  /** It aborts when the views give way to those of a later reading. */
  let lifetime = new AbortController();
  let [tabs, context] = [tabsOf(firstScene), contextOf(firstScene)];

  function contextOf(scene: Scene): Context {
    const facts = [...scene.formats, scene.duration > 0 && duration(scene.duration)].filter(Boolean);
    title.title = scene.title;
    fill(title, scene.title, h("span.faint", {}, facts.join(" · ")));
    return {
      source: scene.live ? until(lifetime.signal, source) : source,
      scene,
      open(view) {
        state.set("view", view);
        restore();
      },
      complain(error) {
        complaint.hidden = false;
        fill(
          complaint,
          reason(error),
          button("×", "Dismiss", () => complaint.toggleAttribute("hidden")),
        );
      },
    };
  }

  function link(tab: Tab, isCurrent: boolean): HTMLElement {
    const onclick = () => {
      state.checkpoint();
      context.open(tab.id);
    };
    return h("button", { type: "button", ariaCurrent: isCurrent ? "page" : null, onclick }, tab.title);
  }

  /** `place` puts a view that is not the one shown into the page. */
  function restore(place = (element: HTMLElement) => fill(main, element)): void {
    applyTheme();
    const tab = tabs.find(({ id }) => id === state.get("view")) ?? tabs[0];
    if (!tab) return;
    tab.view ??= new tab.make(context);
    const titles = tabs.map(({ title }) => title).join("");
    // Buttons that stay as they are keep the focus.
    if (links.textContent !== titles || links.querySelector("[aria-current]")?.textContent !== tab.title) {
      fill(
        links,
        tabs.map((other) => link(other, other === tab)),
      );
    }
    if (shown !== tab.view) {
      hideTooltip();
      place(tab.view.element);
    }
    shown = tab.view;
    shown.restore();
  }

  function showReading(scene: Scene): Promise<void> {
    lifetime.abort();
    lifetime = new AbortController();
    [tabs, context] = [tabsOf(scene), contextOf(scene)];
    return handOver(shown?.element ?? h("div"), () => {
      restore((element) => main.prepend(element));
      return shown?.element ?? main;
    });
  }

  const follower = firstScene.live && new Follower(firstScene, showReading);
  const switchTheme = () => {
    toggleTheme();
    restore();
  };
  document.title = `${firstScene.title} - perfloom`;
  fill(
    document.body,
    h(
      "header",
      {},
      h("span.brand", {}, h("span.logo", {}, h("i"), h("i"), h("i")), h("span", {}, "perfloom")),
      links,
      title,
      follower?.element,
      button("◐", "Switch between light and dark", switchTheme),
      button("?", "Keys and gestures", () => help.showModal()),
    ),
    firstScene.omissions.length > 0 &&
      h(
        "p.banner",
        {},
        `This file keeps to a size budget. ${firstScene.omissions.join(" ")} “perfloom view” shows all.`,
      ),
    complaint,
    main,
    help,
  );

  addEventListener("keydown", (event) => {
    const isTyping = event.target instanceof Element && event.target.matches("input[type=search], select");
    if (isTyping || help.open || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === "?") help.showModal();
    else if (shown?.press?.(event.key)) event.preventDefault();
  });
  state.onNavigation(() => {
    follower?.adoptAddress();
    restore();
  });
  onSystemTheme(() => restore());
  restore();
}
