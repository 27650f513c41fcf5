// Numbers for people to read, as the terminal report writes them.

export function threeDigits(value: number): string {
  const size = Math.abs(value);
  return value.toFixed(size < 9.995 ? 2 : size < 99.95 ? 1 : 0);
}

const TIME_UNITS: [string, number][] = [
  ["s", 1e9],
  ["ms", 1e6],
  ["µs", 1e3],
];

export function duration(time: number): string {
  const unit = TIME_UNITS.find(([, size]) => Math.abs(time) >= size * 0.9995);
  return unit ? `${threeDigits(time / unit[1])} ${unit[0]}` : `${Math.round(time)} ns`;
}

/** With the digits that tell it from times `step` away, in the unit that suits `largest`. */
export function instant(time: number, step: number, largest = time): string {
  const [name, size] = TIME_UNITS.find(([, size]) => largest >= size) ?? ["ns", 1];
  const decimals = Math.max(0, Math.ceil(Math.log10(size / Math.max(step, 1)) - 1e-9));
  return `${(time / size).toFixed(decimals)} ${name}`;
}

function scaled(value: number, base: number, units: string[]): string {
  const power = Math.floor(Math.log(Math.max(Math.abs(value), 1)) / Math.log(base));
  const used = Math.min(power, units.length - 1);
  return `${used > 0 ? threeDigits(value / base ** used) : Math.round(value)} ${units[used]}`;
}

export function bytes(count: number): string {
  return scaled(count, 1024, ["B", "KiB", "MiB", "GiB", "TiB", "PiB"]);
}

export function count(value: number): string {
  return value.toLocaleString("en-US");
}

export function number(value: number): string {
  const size = Math.abs(value);
  if (size >= 1e15 || (size > 0 && size < 1e-3)) return value.toExponential(2);
  return value.toLocaleString(
    "en-US",
    size >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 },
  );
}

export function percent(part: number, whole: number): string {
  return `${(whole > 0 ? (100 * part) / whole : 0).toFixed(1)}%`;
}

/** A counter's value. With `bits`, data rates are in bits per second. */
export function quantity(value: number, unit: string, bits: boolean): string {
  switch (unit) {
    case "percent":
      return `${number(value)}%`;
    case "bytes":
      return bytes(value);
    case "bytes/s":
      return bits ? scaled(8 * value, 1000, ["bit/s", "kbit/s", "Mbit/s", "Gbit/s"]) : `${bytes(value)}/s`;
    default:
      return `${number(value)} ${unit.replace(/^count/, "")}`.trim();
  }
}

/** A value of a call-path metric, by the name of that metric's unit. */
export function amount(value: number, unit: string): string {
  if (unit === "seconds") return duration(value * 1e9);
  if (unit === "microseconds") return duration(value * 1e3);
  if (unit === "bytes") return bytes(value);
  return Number.isSafeInteger(value) ? count(value) : number(value);
}

export function baseName(path: string): string {
  return path.slice(path.lastIndexOf("/") + 1);
}
