// Which images of Browse's list are selected. Only an image that has been on the screen can be.

const MOST_SELECTED = 5000; // so that their labels fit in the browser's storage

export class Selection {
  positions = new Set();
  cursor = 0;
  #anchor = 0; // where a range starts
  #beforeRange = new Set();
  #seen = new Map(); // cards by position, as the person last saw them

  see(position, card) {
    this.#seen.set(position, card);
  }

  cardAt(position) {
    return this.#seen.get(position);
  }

  get cards() {
    return [...this.positions].map((position) => this.#seen.get(position));
  }

  moveTo(position) {
    this.cursor = this.#anchor = position;
    this.#beforeRange = new Set(this.positions);
  }

  // This and the next return how many images had to be left out.
  toggle(position) {
    const leftOut = this.positions.delete(position) ? 0 : this.#add([position]);
    this.moveTo(position);
    return leftOut;
  }

  extendTo(position) {
    this.cursor = position;
    this.positions = new Set(this.#beforeRange);
    const first = Math.min(position, this.#anchor), length = Math.abs(position - this.#anchor) + 1;
    return this.#add(Array.from({ length }, (_, step) => first + step));
  }

  replace(positions) {
    this.positions = new Set();
    this.#add(positions);
    this.moveTo(this.cursor);
  }

  selectSeen() {
    this.replace([...this.#seen.keys()]);
  }

  #add(positions) {
    for (const position of positions) {
      if (this.#seen.has(position) && this.positions.size < MOST_SELECTED) this.positions.add(position);
    }
    return positions.filter((position) => !this.positions.has(position)).length;
  }
}
