// Follows a recording that still grows, and says so in the bar on top.

import { readings } from "../data/server";
import type { News, Scene } from "../data/types";
import { fill, h, reason } from "../dom";
import { duration } from "../format";
import * as state from "../state";
import { carryPlace } from "./place";

const POLL_MS = 500;

/** The view is not replaced until so long after the user's last move. */
const REST_MS = 700;

/** The same while a list of choices has the focus, as a page cannot tell whether that is open. */
const CHOOSING_MS = 8000;

/** A longer wait for the next reading is told. */
const TOLD_WAIT_SECONDS = 5;

/** Tells whether the user is in the middle of something that a new view would break off. */
function watchUser(): () => boolean {
  let [lastMove, isPressing] = [-Infinity, false];
  const note = (event: Event) => {
    if (event instanceof PointerEvent) isPressing = event.buttons > 0;
    if (event.type !== "pointermove" || isPressing) lastMove = performance.now();
  };
  for (const type of ["pointerdown", "pointermove", "pointerup", "pointercancel", "wheel", "keydown"])
    addEventListener(type, note, { capture: true, passive: true });
  return () => {
    const rest = document.activeElement instanceof HTMLSelectElement ? CHOOSING_MS : REST_MS;
    return isPressing || performance.now() - lastMove < rest || getSelection()?.type === "Range";
  };
}

export class Follower {
  private readonly words = h("span", { role: "status" });
  private readonly pause = h("button", { type: "button", onclick: () => this.togglePause() });
  readonly element = h("span.live", {}, this.words, this.pause);
  private readonly isUserBusy = watchUser();
  /** The scenes of the addresses that the browser's Back and Forward lead to, by their readings. */
  private readonly left = new Map<number, Scene>();
  private news: News | undefined;
  private isPaused = false;
  /** The next reading is asked for before it is due. */
  private insists = false;
  /** The server has let go of the reading that is shown, for the sake of another page. */
  private isBehind = false;

  /** `show` replaces the views, and resolves when the new one can be seen. */
  constructor(
    private scene: Scene,
    private readonly show: (scene: Scene) => Promise<void>,
  ) {
    readings.shown = this.reading;
    readings.onBehind = () => {
      this.isBehind = true;
    };
    state.onCheckpoint(() => this.left.set(this.reading, this.scene));
    this.adoptAddress();
    this.tell();
    void this.follow();
  }

  private get reading(): number {
    return this.scene.live?.reading ?? 0;
  }

  /** Call it before a view takes up an address that may be of an earlier reading. */
  adoptAddress(): void {
    const [reading = this.reading] = state.numbers("reading");
    this.left.set(this.reading, this.scene);
    if (reading !== this.reading) carryPlace(this.left.get(reading), this.scene);
    state.set("reading", this.reading);
  }

  private togglePause(): void {
    this.isPaused = !this.isPaused;
    this.insists = !this.isPaused;
    this.tell();
  }

  private tell(): void {
    const [isRunning, length] = [this.scene.live?.isRunning, duration(this.scene.duration)];
    const { problem, wait = 0 } = this.news ?? {};
    const next = wait > TOLD_WAIT_SECONDS ? `, more in ${Math.ceil(wait / 5) * 5} s` : "";
    const running = this.isPaused ? "Paused" : problem ? `Not up to date: ${problem}` : `Live${next}`;
    const text = isRunning ? running : "The job has ended";
    if (this.words.textContent !== text) fill(this.words, text);
    this.element.dataset.state = !isRunning
      ? "ended"
      : this.isPaused
        ? "paused"
        : problem
          ? "failing"
          : "live";
    this.words.title = isRunning ? `${text}. This shows the first ${length} of a job that still runs.` : "";
    this.pause.hidden = !isRunning;
    this.pause.textContent = this.isPaused ? "Resume" : "Pause";
    this.pause.title = this.isPaused ? "Read the recording now, and follow it" : "Keep the page as it is";
  }

  private async follow(): Promise<void> {
    while (this.scene.live?.isRunning) {
      await new Promise((resume) => setTimeout(resume, POLL_MS));
      if (document.hidden || !this.isWanted()) continue;
      try {
        await this.catchUp();
      } catch (error) {
        this.news = { reading: this.reading, wait: 0, problem: reason(error) };
      }
      this.tell();
    }
  }

  private isWanted(): boolean {
    return this.isBehind || !(this.isPaused || this.isUserBusy());
  }

  private async catchUp(): Promise<void> {
    const insists = this.insists;
    this.insists = false;
    this.news = await readings.news(insists);
    if (this.news.reading === this.reading) return;
    const scene = await readings.newestScene();
    if (!this.isWanted()) return;
    carryPlace(this.scene, scene);
    [this.scene, this.isBehind] = [scene, false];
    readings.shown = this.reading;
    await this.show(scene);
  }
}
