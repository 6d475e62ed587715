// What Browse shows of one image.

import { $, element, imageAddress, nameOf, thumbnail } from "./dom.js";

const part = (className, ...children) => element("span", { className }, ...children);
const isolated = (text) => element("bdi", {}, text);

export const hasPicture = (tile) => tile.querySelector("img")?.naturalWidth > 0;

export function fillTile(tile, card, showsEarlierLabel) {
  if (!tile.firstChild) tile.append(element("div", { className: "frame" }), element("div", { className: "caption" }));
  const content = JSON.stringify(card);
  if (tile.content === content) return;
  Object.assign(tile, { content, title: [card.image, ...facts(card)].join("\n") });
  const label = card.label === null ? part("label none", "no class") : part("label", isolated(card.label));
  const differs = card.blackbox !== null && card.blackbox !== card.label;
  const blackbox = part(`blackbox${differs ? " differs" : ""}`, "Black box: ", isolated(card.blackbox ?? "none"));
  tile.lastChild.replaceChildren(
    element("div", {}, label, source(card)),
    element("div", {}, blackbox),
    element("div", {}, part("name", element("bdi", { dir: "ltr" }, card.image))),
    showsEarlierLabel && card.was ? part("was", "was ", isolated(card.was)) : "",
  );
}

export function loadPicture(tile, sha256, onLoad) {
  const frame = tile.firstChild;
  if (frame.hasChildNodes()) return;
  const onerror = () => frame.replaceChildren("File missing or changed");
  frame.append(Object.assign(thumbnail(sha256), { onload: onLoad, onerror, decoding: "async" }));
}

export function forgetFailedPicture(tile) {
  if (!tile.querySelector("img")) tile.firstChild?.replaceChildren();
}

export function enlarge(card) {
  const close = element("button", { onclick: () => $("enlarged").close() }, "Close");
  $("enlarged").replaceChildren(
    element("img", { src: imageAddress(card.sha256), alt: "" }),
    element("b", {}, nameOf(card.image)),
    ...facts(card).map((fact) => element("p", {}, fact)),
    close,
  );
  $("enlarged").showModal();
}

const percent = (share) => `${Math.floor(share * 100)}%`;

function source({ isSaving, yours, audited, confidence }) {
  if (isSaving) return part("source saving", "saving…");
  return yours ? part("source yours", audited ? "audited" : "yours") : part("source", percent(confidence));
}

function facts({ label, blackbox, yours, audited, confidence }) {
  const isolate = (name) => `\u2068${name}\u2069`;
  const own = label === null ? "no class fits" : isolate(label);
  return [
    yours ? `Your label: ${own}` : `outgrow's label: ${own}, with a confidence of ${percent(confidence)}`,
    `The black box's: ${blackbox === null ? "no answer" : isolate(blackbox)}`,
    ...(audited ? ["It is in the audit. A new label goes to the output, and changes neither the audit nor the model."] : []),
  ];
}
