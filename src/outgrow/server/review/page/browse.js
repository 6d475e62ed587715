// Browse: every image in a grid, to be found, selected and labelled.

import { Cards } from "./cards.js";
import { $, countOf, onPress } from "./dom.js";
import { browseAddress, focusNameSearch, showFilters } from "./filters.js";
import { say, showTrouble } from "./footer.js";
import { Grid } from "./grid.js";
import { giveLabels, labelling } from "./labelling.js";
import { KEYS, offer, placePicker } from "./picker.js";
import { Selection } from "./selection.js";
import { call, Unreachable } from "./server.js";
import { enlarge, fillTile, forgetFailedPicture, hasPicture, loadPicture } from "./tile.js";

const BLOCK = 100; // cards are asked for so many at a time

// The list stays as it is while its images are relabelled, so that nothing moves under the pointer.
let rows = [], filters = null, mustList = false, selection = new Selection(), isRushing = false;
const selectedAt = new Map(); // by the time of a label, for an undo to select its images again
const usedClasses = []; // in the order of first use, so that each keeps its key

const cards = new Cards(() => filters && draw());
const grid = new Grid((rushing) => {
  isRushing = rushing;
  draw();
});

export const browseView = {
  node: $("browse"),

  open(_, wanted) {
    filters = wanted;
    showFilters(filters);
    placePicker($("browse"), relabel);
    list();
  },

  close() {
    filters = null;
    $("enlarged").close();
    showList([]);
  },

  refresh({ hasRefitted } = {}) {
    if (mustList || (hasRefitted && showsRefit())) list();
    grid.tiles.forEach(forgetFailedPicture);
    cards.refresh();
  },

  action({ key, shiftKey, ctrlKey, metaKey }) {
    if (ctrlKey || metaKey) return key === "a" ? selectSeen : undefined;
    const { columns, count } = grid, page = columns * grid.rowsOnScreen;
    const steps = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns };
    const step = { ...steps, PageUp: -page, PageDown: page, Home: -count, End: count }[key];
    if (step) return Object.assign(() => moveCursor(step, shiftKey), { repeats: true });
    if (key === "/" && !selection.positions.size) return focusNameSearch;
    return { " ": toggleAtCursor, Enter: confirm, Escape: deselect, "*": showSimilar, "+": enlargeAtCursor }[key];
  },

  takesLabels: () => selection.positions.size > 0,
};

const showsRefit = () => filters?.get("show") === "refit" || filters?.has("was");

async function list() {
  const asked = filters;
  let found = [], summary;
  mustList = false;
  showList([]);
  $("found").textContent = "Looking…";
  try {
    found = await call(`browse?${asked}`);
    summary = found.length ? countOf(found.length, "image") : "No image matches";
  } catch (error) {
    mustList = error instanceof Unreachable;
    summary = error.message;
    if (mustList) showTrouble(error);
  }
  if (asked !== filters) return;
  $("found").textContent = summary;
  showList(found);
}

function showList(found) {
  rows = found;
  selection = new Selection();
  selectedAt.clear();
  grid.reset(rows.length);
  offer(usedClasses);
  cards.refresh();
}

function draw() {
  for (const [position, tile] of grid.tiles) {
    const card = cards.get(rows[position]);
    if (card && (!isRushing || tile.firstChild)) {
      fillTile(tile, card, showsRefit());
      loadPicture(tile, card.sha256, () => noteIfSeen(position, tile));
      noteIfSeen(position, tile);
    }
    tile.ariaSelected = selection.positions.has(position);
    tile.classList.toggle("cursor", position === selection.cursor);
  }
  const positions = [...grid.tiles.keys()];
  const [firstBlock, lastBlock] = [Math.min(...positions), Math.max(...positions)].map((at) => Math.floor(at / BLOCK));
  cards.want(rows.slice(firstBlock * BLOCK, (lastBlock + 1) * BLOCK));

  const { size } = selection.positions;
  $("grid").setAttribute("aria-activedescendant", `tile-${selection.cursor}`);
  if (size) $("selected").textContent = `${size.toLocaleString("en")} selected`;
  $("selection").hidden = size === 0;
  $("browse-hint").hidden = size > 0;
}

function noteIfSeen(position, tile) {
  const card = tile.isConnected && cards.get(rows[position]);
  if (card && !isRushing && hasPicture(tile) && grid.isInSight(position)) selection.see(position, card);
}

function select(position, isRange) {
  const leftOut = isRange ? selection.extendTo(position) : selection.toggle(position);
  if (leftOut) say(`Left out ${countOf(leftOut, "image")}. Only those that you have seen can be selected.`);
  draw();
}

// The first key only shows the cursor, on the screen, in case the person has scrolled away from it.
function showCursor() {
  const wasShown = $("grid").classList.contains("by-keyboard") && grid.isInSight(selection.cursor);
  if (!grid.isInSight(selection.cursor)) {
    selection.moveTo(Math.min(...[...grid.tiles.keys()].filter((position) => grid.isInSight(position)), rows.length - 1));
  }
  $("grid").classList.add("by-keyboard");
  $("grid").focus();
  return wasShown;
}

function moveCursor(step, isRange) {
  if (!rows.length) return;
  const moves = showCursor() || isRange || Math.abs(step) > grid.columns || selection.positions.size > 0;
  const position = Math.min(Math.max(selection.cursor + (moves ? step : 0), 0), rows.length - 1);
  grid.scrollTo(position);
  if (isRange) select(position, true);
  else selection.moveTo(position);
  grid.scrollTo(position); // again, since a first selection brings up the classes, which take room
}

function toggleAtCursor() {
  if (!rows.length) return;
  showCursor();
  select(selection.cursor, false);
  grid.scrollTo(selection.cursor);
}

function selectSeen() {
  selection.selectSeen();
  if (selection.positions.size < rows.length) say("Selected the images that you have seen. Scroll on to see more.");
  draw();
}

function deselect() {
  selection.replace([]);
  offer(usedClasses);
  $("grid").focus();
  draw();
}

function give(images, isConfirmation = false) {
  if (!images.length) return;
  selectedAt.set(giveLabels("browse", images, false, isConfirmation).time, [...selection.positions]);
  deselect();
}

function relabel(label) {
  if (label !== null && !usedClasses.includes(label) && usedClasses.length < KEYS.length) usedClasses.push(label);
  give(selection.cards.map((card) => ({ ...card, label })));
}

const confirm = () => give(selection.cards, true);

// The image under the cursor, unless the last click took it out of a selection that has others.
function cardInHand() {
  const isByKeyboard = $("grid").classList.contains("by-keyboard");
  const last = isByKeyboard ? undefined : [...selection.positions].at(-1);
  return selection.cardAt(selection.positions.has(selection.cursor) ? selection.cursor : (last ?? selection.cursor));
}

function showSimilar() {
  if (cardInHand()) location.assign(browseAddress({ like: cardInHand().sha256 }));
}

function enlargeAtCursor() {
  if (cardInHand()) enlarge(cardInHand());
}

$("tiles").onclick = ({ target, shiftKey }) => {
  const tile = target.closest(".tile");
  if (!tile) return;
  $("grid").classList.remove("by-keyboard");
  const card = cards.get(rows[tile.position]);
  if (card && hasPicture(tile)) selection.see(tile.position, card); // even if little of it is on the screen
  select(tile.position, shiftKey);
};
$("tiles").ondblclick = ({ target }) => {
  const card = selection.cardAt(target.closest(".tile")?.position);
  if (card) enlarge(card);
};
$("enlarged").onclick = ({ target }) => target === $("enlarged") && $("enlarged").close();
labelling.addEventListener("undo", ({ detail: { time } }) => {
  cards.takeBack(time);
  if (!filters) return;
  selection.replace(selectedAt.get(time) ?? []);
  draw();
});
onPress($("confirm"), confirm);
onPress($("similar"), showSimilar);
onPress($("enlarge"), enlargeAtCursor);
onPress($("select-seen"), selectSeen);
onPress($("deselect"), deselect);
