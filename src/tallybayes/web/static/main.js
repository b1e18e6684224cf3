// Opening a file, moving between screens, and training whenever the choices have changed.

import { $, fail, job, on, onFile, readingOf, show, withFile } from "./page.js";
import * as predict from "./predict.js";
import { address } from "./server.js";
import { choices, showPlan } from "./table.js";
import * as test from "./test.js";

let trainedWith; // The choices, as JSON, that the Predict and Test screens were made for.
let uploaded = false;

function opened(answer) {
  if (!answer.parts) return;
  trainedWith = undefined;
  uploaded = answer.uploaded;
  $("predict").replaceChildren();
  $("test").replaceChildren();
  showPlan(answer);
  document.title = `${answer.name} · tallybayes`;
  document.querySelector("nav [data-go=table]").textContent = answer.saved ? "Model" : "Table";
  for (const step of document.querySelectorAll("nav button")) step.disabled = false;
  $("saves").hidden = false;
  $("save-report").hidden = answer.saved;
  show("table");
}

async function train() {
  const wanted = choices() ?? {};
  if (trainedWith === JSON.stringify(wanted)) return;
  const answer = await job("Training", "train", wanted);
  trainedWith = JSON.stringify(wanted);
  await predict.begin(answer);
}

async function go(screen) {
  if (screen === "predict" || screen === "test") await train();
  show(screen);
  if (screen === "test") await test.begin();
}

async function save(stage, what) {
  await train();
  await job(stage, what);
  Object.assign(document.createElement("a"), { href: await address(`downloads/${what}`), download: "" }).click();
}

const openFile = (file) => withFile("open", file, (reading) => job("Reading", "open", reading).then(opened));

onFile("open-file", openFile);
on("click", "[data-example]", (button) => job("Reading", "example", button.dataset.example).then(opened, fail));
on("submit", "#reading", (form) =>
  job("Reading", "reread", { reading: readingOf(form), choices: choices() }).then(opened, fail),
);
on("click", "[data-go]", (button) => go(button.dataset.go).catch(fail));
on("click", "#save-model", () => save("Saving the model", "model").catch(fail));
on("click", "#save-report", () => save("Writing the report", "report").catch(fail));

// A file that is dropped on another screen must replace neither the page nor the work on it.
for (const type of ["dragover", "dragleave", "drop"]) {
  addEventListener(type, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    const welcome = !$("working").open && !($("open").hidden && $("table").hidden);
    event.dataTransfer.dropEffect = welcome ? "copy" : "none";
    document.body.classList.toggle("dragging", welcome && type === "dragover");
    if (welcome && type === "drop" && event.dataTransfer.files.length) openFile(event.dataTransfer.files[0]);
  });
}
addEventListener("beforeunload", (event) => uploaded && event.preventDefault());

job("Starting", "start").then(opened, fail);
