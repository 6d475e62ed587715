// The name and labels of each image near the screen, with this browser's unsaved labels laid over them.

import { oneAtATime } from "./dom.js";
import { showTrouble } from "./footer.js";
import { isEmpty, outbox, unsavedEntries } from "./outbox.js";
import { call } from "./server.js";

const MOST_KEPT = 5000;

export class Cards {
  #byRow = new Map();
  #wanted = [];
  #version = 0; // a card that was asked for under an earlier one may be out of date
  #given = new Map(); // labels by sha256, from when they are given until the cards have them
  #onChange;

  constructor(onChange) {
    this.#onChange = onChange;
    outbox.addEventListener("change", () => this.refresh());
  }

  get(row) {
    const card = this.#byRow.get(row), given = card && this.#given.get(card.sha256);
    return given ? { ...card, label: given.label, yours: true, isSaving: true } : card;
  }

  want(rows) {
    this.#wanted = rows;
    this.#fetch();
  }

  refresh() {
    this.#version += 1;
    for (const { answers, skip, time } of unsavedEntries()) {
      for (const { sha256, label } of skip ? [] : answers) this.#given.set(sha256, { label, time });
    }
    this.#onChange();
  }

  takeBack(time) {
    for (const [sha256, given] of this.#given) if (given.time === time) this.#given.delete(sha256);
    this.refresh();
  }

  #fetch = oneAtATime(async () => {
    const version = this.#version, wasSaved = isEmpty();
    const rows = this.#wanted.filter((row) => this.#byRow.get(row)?.version !== version);
    const cards = rows.length && (await call("cards", rows).catch(showTrouble));
    if (!cards) return;
    if (wasSaved && version === this.#version && this.#given.size) {
      this.#given.clear();
      this.#byRow.clear(); // the cards off the screen lack those labels
    }
    if (this.#byRow.size > MOST_KEPT) this.#byRow.clear();
    for (const card of cards) this.#byRow.set(card.row, { ...card, version });
    this.#onChange();
  });
}
