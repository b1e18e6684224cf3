// The Predict screen: one case, answered as it is typed, and whole files.

import { following } from "./following.js";
import { $, fill, job, on, onFile, withFile } from "./page.js";

let examples = [];
let taken = 0;

const fields = () => [...$("predict").querySelectorAll(".field")];
const control = (field) => field.querySelector(".value");
const blankBox = (field) => field.querySelector("[type=checkbox]");
const favoured = () => Number($("favoured").value);

// A string, null for a blank, or undefined for unknown.
function valueOf(field) {
  const { value, selectedOptions } = control(field);
  if (blankBox(field)?.checked || selectedOptions?.[0]?.hasAttribute("data-blank")) return null;
  return value.trim() === "" ? undefined : value;
}

function setValue(field, value) {
  control(field).value = value ?? "";
  if (blankBox(field)) blankBox(field).checked = value === null;
  else if (value === null) field.querySelector("[data-blank]").selected = true;
  else if (control(field).selectedIndex < 0) control(field).selectedIndex = 0;
  dress(field);
}

function dress(field) {
  const value = valueOf(field);
  field.classList.toggle("known", value !== undefined);
  if (blankBox(field)) control(field).placeholder = value === null ? "Blank" : "Unknown";
  const slider = field.querySelector("[type=range]");
  if (slider && Number.isFinite(Number(value ?? NaN))) slider.value = value;
}

const typed = () => fields().map((field) => [field.dataset.column, valueOf(field)]);
const asked = () => ({ row: Object.fromEntries(typed()), favoured: favoured() });

function showProblem(message) {
  $("row-problem").hidden = !message;
  $("row-problem").textContent = message;
  $("predict").classList.toggle("outdated", Boolean(message));
}

function showAnswer(found) {
  fill(found);
  showProblem("");
}

const answer = following("row", "row", asked, showAnswer, {
  refuse: (error) => showProblem(error.message),
  meanwhile: true,
});
const redraw = following("row", "nomogram", favoured, (found) => {
  fill(found);
  answer();
});

// The row stays as it was typed, so that two models of one table can be compared on it.
export function begin(trained) {
  const before = new Map(typed());
  fill(trained);
  for (const field of fields()) setValue(field, before.get(field.dataset.column));
  examples = trained.examples;
  taken = 0;
  return answer();
}

on("input", ".field", (field, { target }) => {
  if (target.type === "range") setValue(field, target.value);
  else if (target.type === "checkbox") control(field).value = "";
  else if (blankBox(field)) blankBox(field).checked = false;
  dress(field);
  answer();
});
on("submit", "#row", answer);
on("change", "#favoured", redraw);
on("click", "#clear-row", () => {
  for (const field of fields()) setValue(field, undefined);
  answer();
});
on("click", "#fill-row", () => {
  const row = examples[taken++ % examples.length];
  fields().forEach((field, at) => setValue(field, row[at]));
  answer();
});
on("input", "#find-field", ({ value }) => {
  for (const field of fields()) field.hidden = !field.dataset.column.toLowerCase().includes(value.toLowerCase());
});

onFile("score-file", (file) =>
  withFile("score", file, async (reading) => {
    fill(await job("Predicting", "score", reading));
    $("scored").querySelector("a").focus();
  }),
);
