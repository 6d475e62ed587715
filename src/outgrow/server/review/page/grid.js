// A scrolling grid that has elements only for the positions near the screen, however many there are.

import { $, element } from "./dom.js";

const GAP = 10, CAPTION_HEIGHT = 64, SPARE_ROWS = 2;
const TALLEST = 15_000_000; // pixels. Firefox cannot lay out much more, so a longer grid scrolls faster

export class Grid {
  tiles = new Map(); // by position
  count = 0;
  columns = 1;
  #node = $("grid");
  #tileWidth = 0;
  #rowHeight = 1;
  #scale = 1;
  #inSight = [0, 0]; // as of the last drawing, since to ask the browser between changes would lay the page out again
  #onDraw;

  // `onDraw` fills the tiles. It is told whether they are passing too fast to be worth loading.
  constructor(onDraw) {
    this.#onDraw = onDraw;
    let lastTop = 0, pause;
    this.#node.onscroll = () => {
      this.#draw(Math.abs(this.#top - lastTop) > this.#node.clientHeight / 2);
      lastTop = this.#top;
      clearTimeout(pause);
      pause = setTimeout(() => this.#draw(), 80);
    };
    new ResizeObserver(() => this.#layOut()).observe(this.#node);
  }

  reset(count) {
    this.count = count;
    this.tiles.clear();
    $("tiles").replaceChildren();
    this.#node.scrollTop = 0;
    this.#layOut();
  }

  get rowsOnScreen() {
    return Math.max(Math.floor(this.#node.clientHeight / this.#rowHeight), 1);
  }

  // Whether the middle of the position's picture is on the screen.
  isInSight(position) {
    const middle = this.#topOf(position) + (this.#rowHeight - CAPTION_HEIGHT) / 2;
    return middle > this.#inSight[0] && middle < this.#inSight[1];
  }

  scrollTo(position) {
    const top = this.#topOf(position) - GAP, lowest = top + this.#rowHeight + GAP - this.#node.clientHeight;
    this.#node.scrollTop = Math.min(Math.max(this.#top, lowest), top) / this.#scale;
    this.#draw();
  }

  get #top() {
    return this.#node.scrollTop * this.#scale;
  }

  #topOf(position) {
    return GAP + Math.floor(position / this.columns) * this.#rowHeight;
  }

  #layOut() {
    const { clientWidth: width, clientHeight: height } = this.#node;
    if (!width) return;
    const first = Math.floor(this.#top / this.#rowHeight) * this.columns, earlierWidth = this.#tileWidth;
    this.columns = Math.max(Math.floor((width - GAP) / (width < 600 ? 115 : 160)), 1);
    this.#tileWidth = Math.floor((width - GAP) / this.columns) - GAP;
    this.#rowHeight = Math.round(this.#tileWidth * 0.85) + CAPTION_HEIGHT + GAP;
    $("tiles").style.setProperty("--tile-width", `${this.#tileWidth}px`);
    $("tiles").style.setProperty("--tile-height", `${this.#rowHeight - GAP}px`);

    const whole = GAP + Math.ceil(this.count / this.columns) * this.#rowHeight;
    $("extent").style.height = `${Math.min(whole, TALLEST)}px`;
    this.#scale = whole > TALLEST ? (whole - height) / (TALLEST - height) : 1;
    if (earlierWidth !== this.#tileWidth) this.#node.scrollTop = (this.#topOf(first) - GAP) / this.#scale;
    this.#draw();
  }

  #draw(isRushing = false) {
    const top = this.#top, bottom = top + this.#node.clientHeight, shift = this.#node.scrollTop - top;
    this.#inSight = [top, bottom];
    const firstRow = Math.max(Math.floor(top / this.#rowHeight) - SPARE_ROWS, 0);
    const endRow = Math.ceil(bottom / this.#rowHeight) + SPARE_ROWS;
    const start = firstRow * this.columns, end = Math.min(endRow * this.columns, this.count);
    for (const [position, tile] of this.tiles) {
      if (position < start || position >= end) {
        tile.remove();
        this.tiles.delete(position);
      }
    }
    for (let position = start; position < end; position++) {
      const { style } = this.tiles.get(position) ?? this.#addTile(position);
      style.top = `${this.#topOf(position) + shift}px`;
      style.left = `${GAP + (position % this.columns) * (this.#tileWidth + GAP)}px`;
    }
    this.#onDraw(isRushing);
  }

  #addTile(position) {
    const aria = { role: "option", ariaPosInSet: position + 1, ariaSetSize: this.count };
    const tile = element("div", { className: "tile", id: `tile-${position}`, position, ...aria });
    this.tiles.set(position, tile);
    $("tiles").append(tile);
    return tile;
  }
}
