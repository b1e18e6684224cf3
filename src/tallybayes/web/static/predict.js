// The Predict screen: one case, answered as it is typed, and whole files.

import { choices } from "./choices.js";
import { following } from "./following.js";
import { $, draw, fill, on, onFile, onReading, withFile } from "./page.js";

let examples = [];
let taken = 0;
let chart; // As last drawn. It seldom changes, and is slow to lay out.

const fields = () => [...$("predict").querySelectorAll(".field")];
const control = (field) => field.querySelector(".value");
const blankBox = (field) => field.querySelector("[type=checkbox]");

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

function showProblem(message) {
  $("row-problem").hidden = !message;
  $("row-problem").textContent = message;
  $("predict").classList.toggle("outdated", Boolean(message));
}

function showAnswer({ parts: { nomogram, ...parts } }) {
  if (nomogram !== chart || !$("dots")) fill({ parts: { nomogram } });
  chart = nomogram;
  fill({ parts });
  showProblem("");
}

const follow = following("row", "row", showAnswer, { refuse: (error) => showProblem(error.message), meanwhile: true });

// What was typed for a column that this model does not use stays, so that two models can be compared on one row.
function answer() {
  const typed = fields().map((field) => [field.dataset.column, valueOf(field)]);
  choices.row = { ...choices.row, ...Object.fromEntries(typed) };
  return follow();
}

export async function enter() {
  const row = new Map(Object.entries(choices.row));
  ({ examples } = await draw("Training", "predict"));
  for (const field of fields()) setValue(field, row.get(field.dataset.column));
  await answer();
}

export const resume = () => choices.predicting && predictFile(choices.predicting);

// The last file's card goes first, so that it never stands beside another file's failure.
async function predictFile(predicting) {
  choices.predicting = null;
  $("predictions").replaceChildren();
  await draw("Predicting", "predictions", { predicting });
}

export const take = (file) =>
  withFile("predict", file, async (upload) => {
    await predictFile(upload);
    $("predictions").querySelector("[data-save]").focus();
  });

on("input", ".field", (field, { target }) => {
  if (target.type === "range") setValue(field, target.value);
  else if (target.type === "checkbox") control(field).value = "";
  else if (blankBox(field)) blankBox(field).checked = false;
  dress(field);
  answer();
});
on("submit", "#row", answer);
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

onFile("predict-file", take);
onReading("predictions-reading", (how) => draw("Predicting", "predictions", { predicting: { ...choices.predicting, ...how } }));
