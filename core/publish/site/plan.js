// The small floor plan, which shows where you stand and which way you face.
"use strict";

class Plan {
  /** `go` is called with the number of a view that was clicked. */
  constructor(svg, go) {
    Object.assign(this, { svg, go });
  }

  /** From the building's x and y to the page's, on which most walls run straight. */
  flat([x, y]) {
    const cos = Math.cos(TOUR.turn), sin = Math.sin(TOUR.turn);
    return [x * cos + y * sin, x * sin - y * cos];
  }

  add(tag, attributes, parent = this.svg) {
    const element = document.createElementNS(this.svg.namespaceURI, tag);
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    return parent.appendChild(element);
  }

  dot(point, r, kind) {
    const [cx, cy] = this.flat(point);
    return this.add("circle", { cx, cy, r, class: kind });
  }

  draw(view) {
    const rooms = TOUR.rooms.filter(room => room.storey === view.storey);
    const views = TOUR.views.filter(other => other.storey === view.storey);
    const points = [...rooms.flatMap(room => room.rings[0]), ...views.map(other => other.eye)].map(p => this.flat(p));
    const [left, top] = [0, 1].map(axis => Math.min(...points.map(point => point[axis])) - 0.6);
    const [right, bottom] = [0, 1].map(axis => Math.max(...points.map(point => point[axis])) + 0.6);
    const unit = Math.max(right - left, bottom - top) / 100;
    this.svg.replaceChildren();
    this.svg.style.setProperty("--aspect", (right - left) / (bottom - top));
    this.svg.setAttribute("viewBox", `${left} ${top} ${right - left} ${bottom - top}`);
    for (const room of rooms) {
      const d = room.rings.map(ring => `M${ring.map(point => this.flat(point)).join(" ")}Z`).join("");
      this.add("path", { d, class: room === TOUR.rooms[view.room] ? "room here" : "room" });
    }
    for (const door of rooms.flatMap(room => room.doors)) this.dot(door, Math.min(door[2] / 2, 0.4), "door");
    for (const other of views) this.dot(other.eye, 0.9 * unit, "view").onclick = () => this.go(TOUR.views.indexOf(other));
    for (const room of rooms) {
      const [x, y] = this.flat(room.label), transform = `translate(${x} ${y}) scale(${unit / 3.5})`;
      this.add("text", { transform, "font-size": 11 }).textContent = room.name;
    }
    this.you = this.add("g", { transform: `translate(${this.flat(view.eye)}) scale(${unit})`, id: "you" });
    this.cone = this.add("path", { d: "M0,0 L-8,-9 A12,12 0 0 1 8,-9Z" }, this.you);
    this.add("circle", { r: 1.8 }, this.you);
  }

  face(heading) {
    this.cone?.setAttribute("transform", `rotate(${((heading + TOUR.turn) * 180) / Math.PI})`);
  }
}
