import { button, h } from "./dom";

const GESTURES: [string, string][] = [
  ["Wheel, or W and S", "Zoom in and out"],
  ["Drag, Shift + wheel, or A and D", "Pan; the arrow keys do too while nothing is selected"],
  ["Wheel over the names", "Scroll through the tracks"],
  ["Double-click, or F", "Zoom to an item or a range"],
  ["Double-click beside items, or 0", "Show the whole run"],
  ["Click", "Show an item's details"],
  ["Shift + drag", "Select a range on some tracks"],
  ["Drag along the ruler", "Select a range on all tracks"],
  ["/, then Enter or Shift + Enter", "Search, and step through the hits"],
  ["C, then [ and ]", "Show the critical path, and step along it"],
  ["Enter, then the arrow keys", "Select an item, and move to its neighbours, parent and children"],
  ["M", "Show or hide the arrows of messages"],
  ["Escape", "Clear the selection, and then the search"],
  ["Double-click in a flame graph", "Widen a frame; its callers lead back"],
  ["Arrow keys in a flame graph", "Go to a callee, the caller or a neighbour; Enter widens"],
  ["Arrow keys in a tree", "Move, fold and unfold; Enter shows a function's callers and callees"],
  ["Drag the line between two panes", "Resize them; a double-click undoes that"],
];

export function helpDialog(): HTMLDialogElement {
  const dialog = h(
    "dialog",
    {},
    h(
      "h2",
      {},
      "Keys and gestures",
      button("×", "Close", () => dialog.close()),
    ),
    h(
      "dl.fields",
      {},
      GESTURES.flatMap(([gesture, effect]) => [h("dt", {}, gesture), h("dd", {}, effect)]),
    ),
  );
  return dialog;
}
