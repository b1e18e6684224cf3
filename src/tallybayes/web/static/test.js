// The Test screen: which rows to test on, when to predict which class, and the rows behind a cell.

import { following } from "./following.js";
import { $, fail, fill, job, on, onFile, withFile } from "./page.js";

const PERCENT = new Intl.NumberFormat("en", { style: "percent" });
let deciding = {};
let cell = null;
let scrollToRows = false;

const way = () => $("testing").elements.way.value;

function showWay() {
  for (const part of $("testing").querySelectorAll("[data-way]")) {
    part.hidden = !part.dataset.way.includes(way());
    // A hidden field must not hold the form back.
    for (const input of part.querySelectorAll("input")) input.disabled = part.hidden;
  }
}

async function run(choices) {
  const answer = await job("Testing", "test", choices);
  deciding = {};
  cell = null;
  fill(answer);
}

function runChosen() {
  const { folds, split } = $("testing").elements;
  const sizes = { folds: { folds: folds.valueAsNumber }, split: { split: split.valueAsNumber / 100 } };
  return run({ way: way(), ...sizes[way()] });
}

export async function begin() {
  showWay();
  const fresh = !$("testing").dataset.begun;
  $("testing").dataset.begun = true;
  if (fresh && way() !== "file") await runChosen();
}

function markCell() {
  for (const button of document.querySelectorAll("[data-cell]")) {
    button.ariaPressed = button.id === `cell-${cell?.join("-")}`;
  }
}

function showRows(answer) {
  fill(answer);
  if (scrollToRows) $("cell-rows").scrollIntoView({ block: "nearest" });
  scrollToRows = false;
}

function showMatrix(answer) {
  fill(answer);
  markCell();
}

const decide = following("deciding", "decide", () => deciding, showMatrix, { meanwhile: true });
const redraw = following("deciding", "curves", () => deciding, fill);
const list = following("deciding", "cell", () => cell && { actual: cell[0], predicted: cell[1], deciding }, showRows);

function costs() {
  const costly = $("costly").value;
  const others = [...$("costly").options].map((option) => option.value).filter((name) => name !== costly);
  return $("cost").value === "1" ? [] : others.map((name) => [costly, name, $("cost").valueAsNumber]);
}

// A threshold and costs exclude each other, so moving one puts the other back.
function redecide(by) {
  const threshold = $("threshold");
  if (by !== "cost") $("cost").value = $("cost").defaultValue;
  if (by !== "threshold" && threshold) threshold.value = threshold.defaultValue;
  deciding = by === "threshold" ? { threshold: threshold.valueAsNumber } : { costs: costs() };
  $("deciding").dataset.by = by;
  $("cost-shown").value = $("cost").value;
  if (threshold) $("threshold-shown").value = PERCENT.format(threshold.valueAsNumber);
  decide();
}

// These take longer, so they wait until the slider is let go.
function settle() {
  redraw();
  list();
}

on("change", "#testing [name=way]", showWay);
on("submit", "#testing", () => way() !== "file" && runChosen().catch(fail));
onFile("test-file", (file) => withFile("test", file, (reading) => run({ way: "file", reading })));
on("input", "#threshold", () => redecide("threshold"));
on("input", "#cost, #costly", () => redecide("cost"));
on("change", "#deciding", settle);
on("click", "#undecide", () => {
  redecide("");
  settle();
});
on("click", "[data-cell]", (button) => {
  cell = JSON.parse(button.dataset.cell);
  scrollToRows = true;
  markCell();
  list();
});
