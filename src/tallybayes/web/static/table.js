// The Table screen: what to predict, from which columns, and how.

import { following } from "./following.js";
import { $, READING_OPTION, fill, on } from "./page.js";

// Until a method is picked, the radio buttons only show the one that the table gets by default.
let method = null;

export function choices() {
  if (!$("choices")) return null;
  const rows = [...$("columns").querySelectorAll("[data-column]")];
  const kind = (row) => row.querySelector("select").value;
  const smoothed = $("choices").elements.method.value === "classic" && $("smoothing").value !== "";
  return {
    target: $("target").value,
    method,
    smoothing: smoothed ? $("smoothing").valueAsNumber : null,
    kinds: Object.fromEntries(rows.filter(kind).map((row) => [row.dataset.column, kind(row)])),
    ignore: rows.filter((row) => row.querySelector("input:enabled:not(:checked)")).map((row) => row.dataset.column),
  };
}

export function showPlan(answer) {
  fill(answer);
  method = answer.chosen_method;
  if (answer.method) $("choices").elements.method.value = answer.method;
  if (READING_OPTION.test($("plan-problem")?.textContent)) $("how-read").open = true;
}

const replan = following("choices", "plan", choices, showPlan);

on("change", "#choices", (_, { target }) => {
  if (target.name === "method") method = target.value;
  replan();
});
on("submit", "#choices", replan);
