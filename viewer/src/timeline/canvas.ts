// What every painter draws with.

import type { Inks } from "../theme";
import type { Viewport } from "./viewport";

export interface Canvas {
  pen: CanvasRenderingContext2D;
  viewport: Viewport;
  inks: Inks;
  bits: boolean;
}
