// A name's colour follows from the name alone, so it is the same in every run. All have about one
// lightness, so that one colour of text reads on them.

function hash(name: string): number {
  let value = 0x811c9dc5;
  for (let at = 0; at < name.length; at++) value = Math.imul(value ^ name.charCodeAt(at), 0x01000193);
  return (value ^ (value >>> 15)) >>> 0;
}

function fromOklch(lightness: number, chroma: number, degrees: number): number[] {
  const [a, b] = [Math.cos, Math.sin].map((wave) => chroma * wave((degrees * Math.PI) / 180)) as [
    number,
    number,
  ];
  const long = (lightness + 0.39634 * a + 0.2158 * b) ** 3;
  const medium = (lightness - 0.10556 * a - 0.06385 * b) ** 3;
  const short = (lightness - 0.08948 * a - 1.29149 * b) ** 3;
  return [
    4.07674 * long - 3.30771 * medium + 0.23097 * short,
    -1.26844 * long + 2.60976 * medium - 0.34132 * short,
    -0.0042 * long - 0.70342 * medium + 1.70761 * short,
  ].map((light) => Math.round(255 * Math.min(1, Math.max(0, light)) ** (1 / 2.2)));
}

function channels(name: string, dark: boolean): number[] {
  const seed = hash(name);
  const shade = (((seed >>> 12) % 3) - 1) * 0.035;
  return fromOklch((dark ? 0.53 : 0.775) + shade, dark ? 0.105 : 0.125, seed % 360);
}

export function cssColor(name: string, dark: boolean): string {
  return `rgb(${channels(name, dark).join(" ")})`;
}

/** As a pixel of an `ImageData` has it, without the alpha. */
export function pixelColor(name: string, dark: boolean): number {
  return channels(name, dark).reduceRight((pixel, channel) => (pixel << 8) | channel, 0);
}

/** Warm and strong, and a little different for each name, so that neighbours can be told apart. */
export function warmColor(name: string, dark: boolean): string {
  const seed = hash(name);
  const shade = (((seed >>> 12) % 3) - 1) * 0.025;
  return `rgb(${fromOklch((dark ? 0.54 : 0.79) + shade, dark ? 0.125 : 0.145, 42 + (seed % 36)).join(" ")})`;
}

/** Pale, so that it stands back from the warm ones. Without a hue it is grey. */
export function paleColor(hue: number | undefined, dark: boolean): string {
  return `rgb(${fromOklch(dark ? 0.41 : 0.86, hue === undefined ? 0 : 0.06, hue ?? 0).join(" ")})`;
}
