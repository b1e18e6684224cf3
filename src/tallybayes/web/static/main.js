// Opening a file, moving between screens, and downloading.

import { choices } from "./choices.js";
import { $, draw, fail, job, on, onFile, show, withFile } from "./page.js";
import * as predict from "./predict.js";
import { address } from "./server.js";
import * as table from "./table.js";
import * as test from "./test.js";

// A screen is drawn afresh from the choices each time: `enter` before it shows, and `resume` once it does.
// `take` is given a file that is dropped on it.
const SCREENS = { open: {}, table, model: { enter: () => draw("Training", "model") }, predict, test };
let uploaded = false;

const step = (screen) => document.querySelector(`nav [data-go=${screen}]`);
const current = () => document.querySelector(".screen:not([hidden])").id;
const isValid = () => [...$(current()).querySelectorAll("[inputmode]")].every(isSound);
const isSound = (input) => !input.checkVisibility() || input.reportValidity();

async function go(screen) {
  await SCREENS[screen].enter?.();
  show(screen);
  if (history.state !== screen) history.pushState(screen, "");
  await SCREENS[screen].resume?.();
}

async function opened(answer) {
  if (!answer.screen) return;
  Object.assign(choices, answer.choices);
  uploaded = answer.uploaded;
  document.title = `${answer.name} · tallybayes`;
  for (const screen of Object.keys(SCREENS)) step(screen).disabled = false;
  step("table").disabled = answer.screen !== "table";
  $("saves").hidden = false;
  show("open"); // The last file's screen must not stay, even if this one's fails.
  await go(answer.screen);
}

async function save(what) {
  const { id } = await job("Writing", `save-${what}`, choices);
  Object.assign(document.createElement("a"), { href: await address(`downloads/${id}`), download: "" }).click();
}

const openFile = (file) => withFile("open", file, (upload) => job("Reading", "open", upload).then(opened));

onFile("open-file", openFile);
on("click", "[data-example]", (button) => job("Reading", "example", button.dataset.example).then(opened).catch(fail));
on("click", "[data-go]", (button) => isValid() && go(button.dataset.go).catch(fail));
on("click", "[data-save]", (button) => isValid() && save(button.dataset.save).catch(fail));

addEventListener("popstate", ({ state }) => {
  if ($("working").open) $("cancel").click();
  history.replaceState(step(state)?.disabled === false ? state : "open", "");
  go(history.state).catch(fail);
});
for (const type of ["dragover", "dragleave", "drop"]) {
  addEventListener(type, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    const [file] = event.dataTransfer.files;
    const welcome = !$("working").open;
    event.dataTransfer.dropEffect = welcome ? "copy" : "none";
    document.body.classList.toggle("dragging", welcome && type === "dragover");
    if (welcome && type === "drop" && file) (SCREENS[current()].take ?? openFile)(file);
  });
}
addEventListener("beforeunload", (event) => uploaded && event.preventDefault());

history.replaceState("open", "");
job("Starting", "start", {}).then(opened).catch(fail);
