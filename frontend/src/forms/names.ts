export const NAME_RULE = "Up to 63 letters, digits, _ and -, beginning with a letter or digit.";

/** What is wrong with the name of a new connection or stream. */
export function nameError(name: string, isTaken: boolean): string | undefined {
  if (!name) return "This is needed.";
  if (!/^[A-Za-z0-9][A-Za-z0-9_-]{0,62}$/.test(name)) return NAME_RULE;
  return isTaken ? "Another already has this name." : undefined;
}

/** A name that will do, from any text. */
export function nameFrom(text: string): string {
  return text
    .replace(/[^A-Za-z0-9_-]+/g, "-")
    .replace(/^[_-]+/, "")
    .slice(0, 63);
}
