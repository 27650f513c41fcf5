// Fits a name into the width of its bar.

interface Form {
  text: string;
  width: number;
}

/** No bar has room for more, and measuring a name takes time by its length. */
const LONGEST = 400;

const formsOfNames = new Map<string, Form[]>();

/** A C++ name such as `ns::Mesh<int>::refine(int)` also reads as `Mesh::refine` and as `refine`. */
function shorterForms(name: string): string[] {
  if (!name.includes("::")) return [];
  let [depth, bare] = [0, ""];
  for (const character of name) {
    if ("<(".includes(character)) depth++;
    else if (">)".includes(character)) depth--;
    else if (depth === 0) bare += character;
  }
  const parts = bare.replace(/ const$/, "").split("::");
  // The brackets of an operator do not pair up.
  return depth === 0 && !bare.includes("operator")
    ? [2, 1].map((count) => parts.slice(-count).join("::"))
    : [];
}

export function caption(pen: CanvasRenderingContext2D, name: string, room: number): string {
  let forms = formsOfNames.get(name);
  if (!forms) {
    const texts = [name, ...shorterForms(name)].filter(Boolean).map((text) => text.slice(0, LONGEST));
    forms = texts.map((text) => ({ text, width: pen.measureText(text).width }));
    formsOfNames.set(name, forms);
  }
  const { text, width } = forms.find((form) => form.width <= room) ?? forms.at(-1) ?? { text: "", width: 0 };
  const kept = Math.floor((text.length * room) / width - 2);
  return width <= room ? text : kept > 1 ? `${text.slice(0, kept)}…` : "";
}
