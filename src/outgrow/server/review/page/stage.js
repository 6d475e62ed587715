// Shows a queue's image, and knows whether the person has had the chance to see it.

import { $, element, imageAddress } from "./dom.js";

const SEEN_AFTER_MS = 250; // a key that comes sooner was meant for the image before
const KEPT = 30;
const pictures = new Map(); // by sha256, the most recent last
let showing = null;

export function preload(sha256) {
  let picture = pictures.get(sha256);
  if (!picture || (picture.complete && !picture.naturalWidth)) {
    picture = element("img", { id: "image", src: imageAddress(sha256), alt: "The image to label" });
  }
  pictures.delete(sha256);
  pictures.set(sha256, picture);
  if (pictures.size > KEPT) pictures.delete(pictures.keys().next().value);
  return picture;
}

// "empty", "loading", "seen", "missing" if the file is gone, or "failed" if outgrow did not answer.
export const stageState = () => $("stage").dataset.state;

function show(state, content) {
  $("stage").dataset.state = state;
  $("stage").replaceChildren(typeof content === "string" ? element("p", {}, content) : content);
}

export function showText(text) {
  showing = null;
  show("empty", text);
}

// An image that comes back by an undo was seen already, so the next key may label it at once.
export async function showImage(sha256, wasSeen = false) {
  const picture = preload(sha256), turn = (showing = {});
  if (wasSeen && picture.naturalWidth) return show("seen", picture);
  show("loading", picture);
  try {
    await picture.decode();
  } catch {
    const isMissing = await fetch(picture.src).then(({ status }) => status === 404, () => false);
    if (showing !== turn) return;
    if (isMissing) return show("missing", "This image's file is missing, or has changed since the run. Skip it.");
    return show("failed", "This image will appear when outgrow answers again.");
  }
  await new Promise(requestAnimationFrame); // which does not come while the tab is hidden
  await new Promise((resolve) => setTimeout(resolve, SEEN_AFTER_MS));
  if (showing === turn) $("stage").dataset.state = "seen";
}

// Returns whether most of it had been scrolled out of sight.
export function scrollBackToImage() {
  const { top, height } = $("stage").getBoundingClientRect();
  const wasAway = top + height / 2 < $("queue").getBoundingClientRect().top;
  if (wasAway) $("queue").scrollTop = 0;
  return wasAway;
}
