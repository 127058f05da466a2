import type { Form, Json } from "../api/types";
import type { Fact } from "../components/layout";
import { counted, words } from "../lib/format";
import { answersOf, chosenOption, shownFields, textOf } from "./answers";

/** Stored settings, to be read and not edited. `secrets` has the paths of those that are set. */
export function factsOf(form: Form, document: Json, secrets: string[] = []): Fact[] {
  const answers = answersOf(form, document, secrets);
  const fields = shownFields(form, answers).map((placed): Fact => {
    const text = textOf(placed, answers);
    if (placed.field.is_secret) return [placed.field.title, secrets.includes(placed.path) && "Stored, encrypted"];
    if (placed.field.kind === "choice" && text.includes("_")) return [placed.field.title, words(text)];
    const isLong = placed.field.kind === "file" && text.includes("\n");
    return [placed.field.title, isLong ? `Given, ${counted(text.trim().split("\n").length, "line")}` : text];
  });
  const choices = form.sections.map((section): Fact => [section.title, chosenOption(section, answers, "")?.title]);
  return [...fields, ...choices];
}
