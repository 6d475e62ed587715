// Gives labels, and takes back those that this tab gave.

import { $, countOf, nameOf, onPress, thumbnail } from "./dom.js";
import { say } from "./footer.js";
import { post } from "./outbox.js";
import { run, uniqueTime } from "./server.js";

const MOST_UNDOS = 100;
const VIEW_NAMES = { browse: "Browse", audit: "Audit", gain: "Audit the gain", improve: "Improve" };

// "undo", with the step that was taken back.
export const labelling = new EventTarget();
let steps = [];

// A tab's own storage outlasts a reload, and no other tab sees it.
export function restoreSteps() {
  try {
    steps = JSON.parse(sessionStorage.getItem(run.identity)) ?? [];
  } catch {
    // Without storage there is nothing to restore.
  }
  storeSteps();
}

function storeSteps() {
  $("undo").disabled = steps.length === 0;
  try {
    sessionStorage.setItem(run.identity, JSON.stringify(steps));
  } catch {
    // Undo still works until the page is reloaded.
  }
}

// Each image has its row, its sha256, and the label for it, which is null if no class fits. Returns the step.
export function giveLabels(view, images, skip = false, confirm = false) {
  const queue = view === "browse" ? "improve" : view, time = uniqueTime();
  const { row, sha256, choices, image: name, label } = images[0];
  const isMixed = images.some((image) => image.label !== label);
  const step = { view, queue, time, skip, isMixed, count: images.length, first: { row, sha256, choices, name, label } };
  steps = [...steps, step].slice(-MOST_UNDOS);
  storeSteps();
  const answers = images.map(({ row, sha256, label, yours }) => ({ row, sha256, label, yours }));
  post("label", { queue, time, skip, confirm, answers });
  say(thumbnail(sha256), ...describe(step));
  return step;
}

export function undo() {
  const step = steps.pop();
  if (!step) return say("This tab has no label to take back.");
  storeSteps();
  post("undo", { queue: step.queue, time: step.time });
  say(thumbnail(step.first.sha256), `Took back, in ${VIEW_NAMES[step.view]}: `, ...describe(step));
  labelling.dispatchEvent(new CustomEvent("undo", { detail: step }));
}

function describe({ skip, isMixed, count, first }) {
  const subject = count > 1 ? countOf(count, "image") : first.name ? nameOf(first.name) : "that image";
  if (skip) return ["Skipped ", subject];
  if (isMixed) return ["Confirmed ", subject];
  return first.label === null ? ["No class fits ", subject] : ["Labelled ", subject, " as ", nameOf(first.label)];
}

onPress($("undo"), undo);
