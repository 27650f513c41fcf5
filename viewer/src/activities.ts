// The one palette for what a worker does. Work is blue, waits are warm, and idling is grey.

interface Look {
  /** For a legend's hint. */
  meaning: string;
  light: string;
  dark: string;
}

/** By the names of the table `activities`. The page's text reads on each colour of its theme. */
const LOOKS: Record<string, Look> = {
  compute: { meaning: "Running the program's own work", light: "#6fa8e8", dark: "#3b6fb5" },
  memory: { meaning: "Allocating, freeing or copying memory", light: "#5fcfc4", dark: "#1c7f79" },
  io: { meaning: "Reading or writing files", light: "#8ccb62", dark: "#4a8029" },
  "mpi-transfer": { meaning: "Moving data between ranks", light: "#f5cd4e", dark: "#94780f" },
  "mpi-wait": { meaning: "Waiting for another rank", light: "#f2735f", dark: "#c4453a" },
  "thread-wait": { meaning: "Waiting for another thread", light: "#f0a3cf", dark: "#a84b86" },
  "gpu-wait": { meaning: "Waiting for a GPU", light: "#ae8ff0", dark: "#7655c4" },
  queued: { meaning: "Ready to run, and waiting for a core", light: "#c49a6c", dark: "#7d5a38" },
  sleep: { meaning: "Asleep, or blocked for no known reason", light: "#b4bbc8", dark: "#566072" },
  unknown: { meaning: "Not measured", light: "#e0e3ea", dark: "#313847" },
};

/** In the order in which they are stacked and listed. */
export const ACTIVITIES = Object.keys(LOOKS);

/** As `#rrggbb`. A name that is no activity gets the colour of `unknown`. */
export function activityColor(activity: string, dark: boolean): string {
  return (LOOKS[activity] ?? LOOKS.unknown)?.[dark ? "dark" : "light"] ?? "";
}

export function activityMeaning(activity: string): string {
  return LOOKS[activity]?.meaning ?? "";
}
