// Says what just happened, whether it is saved, and what is in the way if it is not.

import { $, countOf, element, onPress } from "./dom.js";
import { failure, isEmpty, outbox, unsavedEntries } from "./outbox.js";
import { Unreachable } from "./server.js";

let trouble = null;

export const say = (...parts) => $("message").replaceChildren(...parts);

// An error, or null once outgrow answers again.
export function showTrouble(error) {
  trouble = error;
  showSaving();
}

// Stays until it is dismissed, so that the next keystroke cannot hide it.
export function warn(text) {
  const dismiss = onPress(element("button", {}, "Dismiss"), () => ($("refusal").hidden = true));
  $("refusal").replaceChildren(text, " ", dismiss);
  $("refusal").hidden = false;
}

function showSaving() {
  const count = unsavedEntries().reduce((sum, { answers }) => sum + answers.length, 0);
  const isSaved = isEmpty(), error = trouble ?? (isSaved ? null : failure);
  const unsaved = count ? countOf(count, "label") : "Your undo";
  setText($("saving"), isSaved ? "All saved" : error ? `${unsaved} not saved` : "Saving…");
  $("saving").classList.toggle("unsaved", !isSaved);

  $("error").hidden = !error;
  if (!error) return;
  const kept = isSaved ? "All your labels are saved." : `${unsaved} will wait in this browser, to be saved then.`;
  const restart = `To go on, start outgrow review for this run again, with --port ${location.port}.`;
  const remedy = error instanceof Unreachable ? restart : "This page goes on once that is put right.";
  setText($("error"), `${error.message} ${remedy} ${kept}`);
}

// A screen reader would read the same text out again each time it is set.
function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

outbox.addEventListener("change", showSaving);
outbox.addEventListener("refused", ({ detail: { path, refused } }) => {
  const reasons = Object.entries(refused).map(([reason, count]) =>
    path === "undo" ? `Nothing was taken back: ${reason}.` : `${countOf(count, "answer")} not saved: ${reason}.`);
  warn(reasons.join(" "));
});
