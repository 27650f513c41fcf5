// The ruler, the names and the plot, with what is at each point of it.

import { type Bar, type Interval, ITEM, type Place } from "../data/types";
import { button, h } from "../dom";
import { duration } from "../format";
import * as state from "../state";
import { inks, isDark } from "../theme";
import type { Context } from "../view";
import { splitter } from "../widgets/splitter";
import { isHidden } from "./bars";
import { filterOfState } from "./filter";
import { Labels } from "./labels";
import { Layout, type Placed } from "./layout";
import { type Overlays, Painter, sizeCanvas } from "./paint";
import { paintRuler } from "./ruler";
import { TileCache } from "./tile-cache";
import { Viewport } from "./viewport";

/** How many pixels beside a thin bar still point at it. */
const REACH = 3;

/** A row that is scrolled into view keeps this many pixels to the edge. */
const SCROLL_MARGIN = 20;

export interface Target {
  place: Placed;
  time: number;
  bar?: Bar | undefined;
  /** The wait of `bar` that is there. */
  wait?: Bar | undefined;
}

export class Stage {
  readonly viewport: Viewport;
  readonly layout: Layout;
  readonly tiles: TileCache;
  readonly ruler = h("canvas.ruler", { ariaLabel: "Time" });
  readonly plot = h("canvas.plot", {
    role: "application",
    tabIndex: 0,
    ariaLabel: "Timeline. Enter selects an item, and the arrow keys move to its neighbours.",
  });
  readonly overlays: Overlays = {
    selected: undefined,
    waiting: undefined,
    showsMessages: false,
    area: undefined,
    path: [],
    step: undefined,
  };
  query = "";
  hideUpTo: number | undefined;
  /** It is told when the reader has gone back to all lanes. */
  onWiden = () => {};

  private readonly labels = new Labels(
    (position) => this.rearrange(() => this.layout.toggle(position)),
    (position) => this.rearrange(() => this.layout.stretch(position)),
  );
  private readonly span = h("div.corner");
  readonly scroller = h("div.lanes", { onscroll: () => this.moved() }, this.labels.element, this.plot);
  private readonly filterTitle = h("span.name");
  private readonly filterBar = h(
    "div.filter",
    { hidden: true },
    this.filterTitle,
    button("Show all", "Show all ranks and tracks", () => this.showAllLanes()),
  );
  private readonly crowded = h("div.remark", { hidden: true }, "Zoom in to see the messages");
  readonly element = h(
    "div.stage",
    {},
    this.filterBar,
    h("div.top", {}, this.span, this.ruler),
    this.scroller,
    this.crowded,
  );
  private readonly painter: Painter;
  private inks = inks();
  private isDue = false;

  constructor(private readonly context: Context) {
    this.viewport = new Viewport(context.scene.duration);
    this.layout = new Layout(context.scene.lanes);
    this.tiles = new TileCache(context, () => this.repaint());
    this.painter = new Painter(context.scene, this.layout, this.tiles);
    new ResizeObserver(() => this.repaint()).observe(this.scroller);
    // The names are as wide as the corner above them.
    const fitLabels = () => {
      this.labels.element.style.flex = this.span.style.flex;
      this.repaint();
    };
    this.span.after(splitter(this.span, { edge: "right", key: "names-pane", label: "Width of the names" }));
    new ResizeObserver(fitLabels).observe(this.span);
    fitLabels();
  }

  restore(): void {
    const [start, end] = state.numbers("time");
    this.inks = inks();
    this.layout.stretched = new Set(state.numbers("tall"));
    this.layout.toggled = new Set(state.numbers("fold"));
    this.applyFilter();
    this.viewport.show(start !== undefined && end !== undefined ? { start, end } : this.viewport.whole);
    this.viewport.width = this.plot.clientWidth || 1;
  }

  /** How far the lanes can scroll depends on the room that the pane leaves, so this comes after that is restored. */
  restoreScroll(): void {
    this.scroller.scrollTop = state.numbers("y")[0] ?? 0;
    this.moved();
  }

  private applyFilter(): void {
    const filter = filterOfState(this.layout.lanes);
    this.layout.filter = filter;
    [this.filterBar.hidden, this.filterTitle.textContent] = [!filter, `Only ${filter?.title}`];
    this.rearrange(() => this.layout.arrange());
  }

  private showAllLanes(): void {
    for (const key of ["ranks", "tracks"]) state.set(key, undefined);
    this.layout.toggled.clear();
    this.applyFilter();
    this.onWiden();
  }

  /** `change` folds or unfolds lanes. */
  rearrange(change: () => void): void {
    change();
    this.labels.element.style.height = `${this.layout.height}px`;
    state.set("tall", [...this.layout.stretched]);
    state.set("fold", [...this.layout.toggled]);
    this.repaint();
  }

  /** Call it after any change of the viewport. */
  moved(): void {
    const { start, end, isWhole } = this.viewport;
    state.set("time", isWhole ? undefined : [Math.round(start), Math.round(end)]);
    state.set("y", Math.round(this.scroller.scrollTop) || undefined);
    this.repaint();
  }

  /** Brings a place into view, and zooms only as far as it takes to make it out. */
  reveal(place: Interval & Partial<Place>): void {
    const { viewport } = this;
    const share = (place.end - place.start) / viewport.length;
    if (share > 0 && (share < 0.01 || share > 0.9)) viewport.frame(place, share < 0.01 ? 0.08 : 0.8);
    else if (place.start < viewport.start || place.end > viewport.end) {
      viewport.pan(viewport.x((place.start + place.end) / 2) - viewport.width / 2);
    }
    this.revealRow(place);
  }

  /** As `reveal`, for a step to a neighbour: the view stays as it is while any of the place can be made out. */
  follow(place: Place): void {
    const { start, end, perPixel } = this.viewport;
    const isSeen = place.end >= start && place.start <= end;
    const isTiny = place.end > place.start && place.end - place.start < 2 * perPixel;
    if (isTiny) this.viewport.frame(place, 0.02);
    else if (!isSeen)
      this.viewport.pan(
        this.viewport.x(place.end < start ? place.end : place.start) - this.viewport.width / 2,
      );
    this.revealRow(place);
  }

  private revealRow({ lane, row = 0 }: Partial<Place>): void {
    if (lane !== undefined) {
      if (!this.layout.place(lane)) this.showAllLanes();
      this.rearrange(() => this.layout.reveal(lane, row));
      this.scrollTo({ lane, row });
    }
    this.moved();
  }

  /** Scrolls as little as it takes to show a row, or to the middle if the row is far away. */
  scrollTo({ lane, row }: Pick<Place, "lane" | "row">): void {
    const { scrollTop, clientHeight } = this.scroller;
    const box = this.layout.rowBox(lane, row);
    if (!box) return;
    const [above, below] = [scrollTop - box.top, box.top + box.height - scrollTop - clientHeight];
    if (Math.max(above, below) > clientHeight) this.scroller.scrollTop = box.top - clientHeight / 2;
    else if (above > 0) this.scroller.scrollTop -= above + SCROLL_MARGIN;
    else if (below > 0) this.scroller.scrollTop += below + SCROLL_MARGIN;
    this.moved();
  }

  repaint(): void {
    if (this.isDue) return;
    this.isDue = true;
    requestAnimationFrame(() => {
      this.isDue = false;
      if (this.element.isConnected) this.paint();
    });
  }

  private paint(): void {
    const { viewport, scroller, inks, hideUpTo } = this;
    const screen = { top: scroller.scrollTop, height: scroller.clientHeight };
    this.plot.style.height = `${screen.height}px`;
    viewport.width = this.plot.clientWidth;
    this.ruler.style.width = `${viewport.width}px`;
    const [pen, rulerPen, { bits }] = [sizeCanvas(this.plot), sizeCanvas(this.ruler), this.context.scene];
    if (!pen || !rulerPen || viewport.width < 1) return;
    const emphasis = { dark: isDark(), query: this.query.toLowerCase(), hideUpTo };
    const arrowCount = this.painter.paint({ pen, viewport, inks, bits }, screen, emphasis, this.overlays);
    this.crowded.hidden = arrowCount !== undefined;
    paintRuler({ pen: rulerPen, viewport, inks, bits }, this.ruler.clientHeight);
    this.labels.show(this.layout.within(screen));
    this.span.textContent = `${duration(Math.min(viewport.length, this.context.scene.duration))} in view`;
    this.tiles.fetchWanted();
    this.plot.ariaBusy = String(!this.tiles.isComplete);
  }

  /** The point of the plot under the pointer, with `y` from the top of the first lane. */
  point({ clientX, clientY }: MouseEvent): { x: number; y: number } {
    const { left, top } = this.plot.getBoundingClientRect();
    return { x: clientX - left, y: clientY - top + this.scroller.scrollTop };
  }

  target(event: MouseEvent): Target | undefined {
    const { x, y } = this.point(event);
    const [place, time] = [this.layout.at(y), this.viewport.time(x)];
    if (!place || y >= this.layout.height) return undefined;
    const isFlat = place.rows.fit === "flat";
    const row = Math.floor(place.rows.at(y - place.top));
    if (!isFlat && (row < 0 || row >= place.lane.rows)) return { place, time };
    const pieces = isFlat
      ? this.painter.flatPieces(place, this.viewport)
      : this.tiles.cover(place.source, Math.floor(row / this.context.scene.rowsPerBand), this.viewport);
    const distance = ({ start, end }: Interval) =>
      Math.max(0, start - time, time - end) / this.viewport.perPixel;
    const near = pieces
      .filter((piece) => distance(piece) <= REACH)
      .flatMap((piece) =>
        piece.tile.bars.filter((bar) => (isFlat || bar.row === row) && distance(bar) <= REACH),
      )
      .sort((a, b) => distance(a) - distance(b) || b.row - a.row);
    const bar = near.find((bar) => bar.layer === ITEM && !isHidden(bar, place.content, this.hideUpTo));
    const wait = near.find((wait) => wait.layer !== ITEM && wait.id === bar?.id && distance(wait) === 0);
    return { place, time, bar, wait };
  }
}
