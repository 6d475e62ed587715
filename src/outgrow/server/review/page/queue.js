// The queues: one image at a time, with nothing about it but its pixels.

import { $, element, nameOf, oneAtATime, onPress } from "./dom.js";
import { say, showTrouble } from "./footer.js";
import { giveLabels, labelling } from "./labelling.js";
import { isEmpty, unsavedEntries } from "./outbox.js";
import { offer, placePicker } from "./picker.js";
import { call, run } from "./server.js";
import { preload, scrollBackToImage, showImage, showText, stageState } from "./stage.js";

const PRELOADED = 5;
const PURPOSES = {
  audit: "A random sample, to measure accuracy. The model never learns from these labels.",
  gain: "Only images on which outgrow and the black box differ: the quickest way to measure the gain.",
  improve: "The images whose labels would help most. Label some, then refit.",
};
let name = null, upcoming = [], isExhausted = false;
const answered = new Set(); // since the list was last asked for, which therefore still has them

export const queueView = {
  node: $("queue"),

  open(queue) {
    name = queue;
    upcoming = [];
    isExhausted = false;
    $("purpose").textContent = PURPOSES[name];
    $("count").textContent = "";
    $("figures").hidden = name === "improve";
    placePicker($("queue"), (label) => answer(label));
    showFirst();
    this.refresh();
  },

  close() {
    name = null;
  },

  refresh() {
    if (stageState() === "failed") showFirst();
    fetchUpcoming();
    if (name !== "improve" && isEmpty()) fetchFigures();
  },

  action: ({ key }) => (key === " " ? skip : undefined),
  takesLabels: () => true,
};

const fetchUpcoming = oneAtATime(async () => {
  const asked = name;
  if (!asked) return;
  answered.clear();
  for (const { queue, answers } of unsavedEntries()) {
    if (asked === "improve" || queue !== "improve") answers.forEach(({ sha256 }) => answered.add(sha256));
  }
  const state = await call(`queues/${asked}`).catch(showTrouble);
  if (!state || asked !== name) return;

  // The image on the screen stays there, and so do those that an undo has brought back.
  const kept = upcoming.filter((image, place) => place === 0 || image.wasSeen);
  const isNew = ({ sha256 }) => !answered.has(sha256) && !kept.some((image) => image.sha256 === sha256);
  upcoming = [...kept, ...state.next.filter(isNew)];
  isExhausted = state.next.length === 0;
  $("count").textContent = `${state.labelled.toLocaleString("en")} labelled`;
  if (kept.length) preloadNext();
  else showFirst();
});

const fetchFigures = oneAtATime(async () => {
  const figures = await call("figures").catch(showTrouble);
  if (!figures) return;
  const row = (tag) => (cells) => element("tr", {}, ...cells.map((text) => element(tag, {}, nameOf(text))));
  const heading = figures.classes.length ? row("th")(["Class", "Precision", "Recall"]) : "";
  $("overall").replaceChildren(...figures.overall.map(row("td")));
  $("by-class").replaceChildren(heading, ...figures.classes.map(row("td")));
  $("figures-note").textContent = figures.note;
});

function showFirst() {
  const [first] = upcoming;
  if (first) showImage(first.sha256, first.wasSeen);
  else showText(isExhausted ? "Nothing is left in this queue." : "Waiting for the next images…");
  offer(first?.choices.map((number) => run.classes[number]).filter(Boolean) ?? []);
  preloadNext();
}

function preloadNext() {
  for (const { sha256 } of upcoming.slice(1, PRELOADED + 1)) preload(sha256);
}

function answer(label, isSkip = false) {
  if (!upcoming.length) return;
  if (stageState() === "missing" && !isSkip) return say("An image that cannot be shown can only be skipped.");
  if (scrollBackToImage() || !["seen", "missing"].includes(stageState())) {
    return say("Not taken, since this image had only just appeared. Answer again.");
  }
  const image = upcoming.shift();
  answered.add(image.sha256);
  giveLabels(name, [{ ...image, label }], isSkip);
  showFirst();
}

const skip = () => answer(null, true);

labelling.addEventListener("undo", ({ detail: { view, first } }) => {
  if (view !== name) return;
  upcoming = [{ ...first, wasSeen: true }, ...upcoming.filter(({ sha256 }) => sha256 !== first.sha256)];
  showFirst();
});
onPress($("skip"), skip);
