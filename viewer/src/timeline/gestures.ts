// Wheel, pointer and keys on the stage.

import type { Area } from "../data/types";
import { drag } from "../dom";
import type { Stage, Target } from "./stage";

/** A press that moves less than this many pixels is a click. */
const SLACK = 4;

const ZOOM_PER_KEY = 1.5;

export interface Reactions {
  hover(at?: PointerEvent): void;
  click(target: Target | undefined): void;
  doubleClick(target: Target | undefined): void;
  selectArea(area: Area): void;
}

function selectArea(stage: Stage, down: PointerEvent, onAllLanes: boolean, done: (area: Area) => void): void {
  const { layout, viewport, overlays } = stage;
  const from = stage.point(down);
  let area: Area | undefined;
  const extend = (at: PointerEvent) => {
    const to = stage.point(at);
    const time = (x: number) => Math.round(viewport.time(Math.max(0, Math.min(viewport.width, x))));
    const [start, end] = [time(Math.min(from.x, to.x)), time(Math.max(from.x, to.x))];
    const [top, bottom] = onAllLanes ? [0, layout.height] : [Math.min(from.y, to.y), Math.max(from.y, to.y)];
    const [first, last] = [layout.at(top), layout.at(bottom)];
    if (!first || !last || start === end || Math.abs(to.x - from.x) < SLACK) return;
    area = overlays.area = { start, end, first: first.position, past: layout.past(last) };
    stage.repaint();
  };
  drag(down, extend, () => area && done(area));
}

function panOrClick(stage: Stage, down: PointerEvent, reactions: Reactions): void {
  let last = down;
  const pan = (at: PointerEvent) => {
    if (last === down && Math.hypot(at.clientX - down.clientX, at.clientY - down.clientY) < SLACK) return;
    stage.viewport.pan(last.clientX - at.clientX);
    stage.scroller.scrollTop += last.clientY - at.clientY;
    last = at;
    stage.moved();
  };
  drag(down, pan, (at) => last === down && reactions.click(stage.target(at)));
}

export function listen(stage: Stage, reactions: Reactions): void {
  const { plot, ruler, viewport } = stage;
  const onWheel = (event: WheelEvent) => {
    event.preventDefault();
    const pixels = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 33;
    const [across, down] = [event.deltaX * pixels, event.deltaY * pixels];
    if (event.shiftKey || Math.abs(across) > Math.abs(down)) viewport.pan(across || down);
    // A pinch comes as a wheel with Ctrl, in small steps.
    else
      viewport.zoom(
        Math.exp(-Math.max(-1, Math.min(1, down / (event.ctrlKey ? 100 : 330)))),
        stage.point(event).x,
      );
    reactions.hover();
    stage.moved();
  };
  for (const canvas of [plot, ruler]) {
    canvas.addEventListener("wheel", onWheel, { passive: false });
    canvas.addEventListener("pointerdown", (down) => {
      if (down.button !== 0) return;
      reactions.hover();
      if (canvas === ruler || down.shiftKey) selectArea(stage, down, canvas === ruler, reactions.selectArea);
      else panOrClick(stage, down, reactions);
    });
  }
  plot.addEventListener("pointermove", (at) => at.buttons === 0 && reactions.hover(at));
  plot.addEventListener("pointerleave", () => reactions.hover());
  plot.addEventListener("dblclick", (at) => reactions.doubleClick(stage.target(at)));
}

/** Whether the key moves the view. */
export function navigate(stage: Stage, key: string): boolean {
  const { viewport, scroller, overlays } = stage;
  const scroll = (screens: number) => scroller.scrollBy(0, screens * scroller.clientHeight);
  const moves: [keys: string[], move: () => void][] = [
    [["w", "+", "="], () => viewport.zoom(ZOOM_PER_KEY, viewport.width / 2)],
    [["s", "-"], () => viewport.zoom(1 / ZOOM_PER_KEY, viewport.width / 2)],
    [["a", "ArrowLeft"], () => viewport.pan(-viewport.width / 8)],
    [["d", "ArrowRight"], () => viewport.pan(viewport.width / 8)],
    [["ArrowUp"], () => scroll(-0.1)],
    [["ArrowDown"], () => scroll(0.1)],
    [["PageUp"], () => scroll(-0.9)],
    [["PageDown"], () => scroll(0.9)],
    [["0", "Home"], () => viewport.show(viewport.whole)],
    [["f"], () => viewport.frame(overlays.selected ?? overlays.area ?? viewport.whole, 0.8)],
  ];
  const move = moves.find(([keys]) => keys.includes(key))?.[1];
  move?.();
  if (move) stage.moved();
  return move !== undefined;
}
