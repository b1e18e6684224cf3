// The Test screen: which rows to test on, when to predict which class, and the rows behind a cell.

import { choices } from "./choices.js";
import { following } from "./following.js";
import { $, decimalIn, draw, fail, fill, on, onFile, onReading, withFile } from "./page.js";

let scrollToRows = false;

const way = () => $("testing").elements.way.value;

function showWay() {
  for (const part of $("testing").querySelectorAll("[data-way]")) {
    part.hidden = !part.dataset.way.includes(way());
    // A hidden field must not hold the form back.
    for (const input of part.querySelectorAll("input")) input.disabled = part.hidden;
  }
}

async function run(change = {}) {
  showThreshold(await draw("Testing", "tested", { testing: { ...choices.testing, ...change }, cell: null }));
  $("testing").elements.way.value = choices.testing.way;
  showWay();
  redraw();
}

function runChosen() {
  const { folds, split } = $("testing").elements;
  const sizes = { folds: { folds: folds.valueAsNumber }, split: { split: split.valueAsNumber / 100 } };
  return run({ way: way(), file: null, ...sizes[way()] });
}

export async function enter() {
  await draw("Training", "test");
  showWay();
}

export const resume = () => (choices.testing.way !== "file" || choices.testing.file) && run();
export const take = (file) => withFile("test", file, (upload) => run({ way: "file", file: upload }));

function markCell() {
  for (const button of document.querySelectorAll("[data-cell]")) {
    button.ariaPressed = button.id === `cell-${choices.cell?.join("-")}`;
  }
}

function showRows(answer) {
  fill(answer);
  if (scrollToRows) $("cell-rows").scrollIntoView({ block: "nearest" });
  scrollToRows = false;
}

function showThreshold({ threshold }) {
  if ($("threshold")) $("threshold").value = threshold;
}

function showMatrix(answer) {
  fill(answer);
  markCell();
  // A slider that the user is moving is ahead of the answer.
  if (choices.deciding?.threshold === null) showThreshold(answer);
}

const decide = following("deciding", "decide", showMatrix, { meanwhile: true });
const redraw = following("deciding", "curves", fill);
const list = following("deciding", "cell", showRows);

function redecide(change) {
  const { target } = $("deciding").dataset;
  choices.deciding = { ...(choices.deciding?.target === target && choices.deciding), target, ...change };
  decide();
}

// These take longer, so they wait until the slider is let go.
function settle() {
  redraw();
  if (choices.cell) list();
}

on("change", "#testing [name=way]", showWay);
on("submit", "#testing", () => way() !== "file" && runChosen().catch(fail));
onFile("test-file", take);
onReading("test-reading", (how) => run({ file: { ...choices.testing.file, ...how } }));
on("input", "#threshold", (slider) => redecide({ threshold: slider.valueAsNumber }));
on("input", "#cost, #costly", () => {
  const cost = decimalIn($("cost"));
  if (cost !== undefined) redecide({ costly: $("costly").value, cost, threshold: null });
});
on("change", "#deciding", settle);
on("submit", "#deciding", settle);
on("click", "#undecide", () => {
  choices.deciding = null;
  run().catch(fail);
});
on("click", "[data-cell]", (button) => {
  choices.cell = JSON.parse(button.dataset.cell);
  scrollToRows = true;
  markCell();
  list();
});
