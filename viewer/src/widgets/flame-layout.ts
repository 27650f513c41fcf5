// Which frames of a flame graph are drawn, and where.

/** A frame with a smaller share of the width is not drawn. */
const NARROWEST = 0.001;

/** Of more frames, the widest are drawn. That bounds the time that a picture takes. */
const MOST_FRAMES = 2000;

/** A frame with this share of the width is drawn however many others there are, as a row has few such. */
const WIDE = 0.05;

export interface Frame<F> {
  name: string;
  total: number;
  own: number;
  children: F[];
}

/** `left` and `width` are shares of the graph's width. */
export interface Box<F> {
  frame: F;
  caller: Box<F> | undefined;
  depth: number;
  left: number;
  width: number;
  /** If it is set, the box lies below `frame`, and stands for those of its children that are not drawn. */
  narrower?: { count: number; total: number };
}

/** The frames below `top` that are wide enough. A list does the walk, as stacks can be deeper than the browser's own. */
function widest<F extends Frame<F>>(top: F): Set<F> {
  const frames = [top];
  for (const { children } of frames)
    for (const child of children) if (child.total / top.total >= NARROWEST) frames.push(child);
  // The sort is stable, so a caller stays ahead of a callee that is as wide.
  frames.sort((a, b) => b.total - a.total);
  return new Set(frames.filter(({ total }, at) => at < MOST_FRAMES || total / top.total >= WIDE));
}

/** `path` leads to the frame that fills the width. The frames of `selected` are drawn however narrow they are. */
export function layOut<F extends Frame<F>>(path: F[], selected: F[]): Box<F>[] {
  const boxes: Box<F>[] = [];
  for (const [depth, frame] of path.entries())
    boxes.push({ frame, caller: boxes.at(-1), depth, left: 0, width: 1 });
  const top = boxes.at(-1);
  if (!top) return boxes;
  const drawn = widest(top.frame);
  const pending = [top];
  for (const caller of pending) {
    const depth = caller.depth + 1;
    const rest = { ...caller, width: 0, narrower: { count: 0, total: 0 } };
    let left = caller.left;
    for (const frame of [...caller.frame.children].sort((a, b) => b.total - a.total)) {
      const width = Math.max(0, Math.min(frame.total / top.frame.total, 1 - left)) || 0;
      if (drawn.has(frame) || selected[depth] === frame) pending.push({ frame, caller, depth, left, width });
      else {
        if (rest.narrower.count++ === 0) rest.left = left;
        rest.narrower.total += frame.total;
        rest.width = left + width - rest.left;
      }
      left += width;
    }
    if (rest.width >= 2 * NARROWEST) boxes.push(rest);
  }
  return boxes.concat(pending.slice(1));
}
