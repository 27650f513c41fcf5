// Which nodes of a tree are unfolded. The address lists them, but for those above the selected node, which always are.

import * as state from "../state";
import { type CallNode, lineage } from "./tree";

export class Unfolded {
  private readonly ids = new Set(state.numbers("open"));
  private implied = new Set<number>();

  /** `atFirst` are unfolded if the address says nothing. */
  constructor(selected: CallNode, atFirst: CallNode[]) {
    if (state.get("open") === undefined) for (const { id } of atFirst) this.ids.add(id);
    this.imply(selected);
  }

  private imply(selected: CallNode): void {
    this.implied = new Set(
      lineage(selected)
        .slice(0, -1)
        .map(({ id }) => id),
    );
    for (const id of this.implied) this.ids.add(id);
  }

  private save(): void {
    const listed = [...this.ids].filter((id) => !this.implied.has(id));
    // The root's id stands for a list that is empty.
    state.set("open", listed.length > 0 ? listed : 0);
  }

  has({ id }: CallNode): boolean {
    return this.ids.has(id);
  }

  set({ id }: CallNode, unfolds: boolean): void {
    this.ids[unfolds ? "add" : "delete"](id);
    this.save();
  }

  follow(selected: CallNode): void {
    this.imply(selected);
    this.save();
  }
}
