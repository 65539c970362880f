// Masks and the scene graph, drawn over one picture.

class Overlay {
  // Leaves out the graph whatever the layers say.
  bare = false;

  // `view` is the part of the picture that is shown: x1, y1, x2, y2 as fractions.
  constructor(canvas, view) {
    Object.assign(this, { canvas, view, pen: canvas.getContext("2d", { alpha: false }) });
    this.layers = { masks: true, graph: true, contacts: false };
  }

  toCanvas(x, y) {
    const [x1, y1, x2, y2] = this.view;
    return [((x - x1) / (x2 - x1)) * this.width, ((y - y1) / (y2 - y1)) * this.height];
  }

  draw(picture, scene, interactions, data) {
    const { canvas, pen } = this;
    [this.width, this.height] = [canvas.clientWidth, canvas.clientHeight];
    const [width, height] = [this.width, this.height].map((side) => Math.round(side * devicePixelRatio));
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    pen.lineJoin = pen.lineCap = "round";
    pen.fillStyle = "#10161d";
    if (picture) pen.drawImage(picture, 0, 0, this.width, this.height);
    else pen.fillRect(0, 0, this.width, this.height);
    if (!scene) return;
    if (this.layers.masks || !picture) this.#masks(scene, data, !picture);
    if (!this.bare) this.#graph(scene, interactions, data);
  }

  #masks(scene, data, alone) {
    const { pen } = this;
    for (const { id, rings } of scene.nodes.values()) {
      const instrument = id >= data.firstInstrument;
      pen.beginPath();
      for (const [xs, ys] of rings) {
        xs.forEach((x, i) => pen[i ? "lineTo" : "moveTo"](...this.toCanvas(x, ys[i])));
        pen.closePath();
      }
      pen.fillStyle = pen.strokeStyle = data.objects[id].colour;
      pen.globalAlpha = instrument ? (alone ? 0.9 : 0.5) : alone ? 0.22 : 0.1;
      pen.fill("evenodd");
      pen.globalAlpha = instrument ? 1 : 0.75;
      pen.lineWidth = instrument ? 1.75 : 1;
      pen.stroke();
    }
    pen.globalAlpha = 1;
  }

  #graph(scene, interactions, data) {
    const { pen, layers } = this;
    const shown = new Set(layers.contacts ? scene.nodes.keys() : []);
    const edges = new Map();
    if (layers.graph) {
      for (const id of scene.nodes.keys()) if (id >= data.firstInstrument) shown.add(id);
      for (const { subject, predicate, object } of interactions) {
        shown.add(subject).add(object);
        const key = subject * 256 + object;
        edges.set(key, [...(edges.get(key) ?? []), data.predicates[predicate]]);
      }
    }
    const at = new Map();
    for (const node of scene.nodes.values()) {
      if (!shown.has(node.id) || Number.isNaN(node.x)) continue;
      const [x, y] = this.toCanvas(...(node.id < data.firstInstrument ? inside(node) : [node.x, node.y]));
      at.set(node.id, [clamp(x, 6, this.width - 6), clamp(y, 6, this.height - 6)]);
    }
    this.taken = [...at.values()].map(([x, y]) => [x - 6, y - 6, 12, 12]);
    pen.font = `600 ${this.width < 500 ? 10 : 12}px system-ui, sans-serif`;
    pen.textBaseline = "middle";

    pen.setLineDash([2, 5]);
    for (const [one, other] of layers.contacts ? scene.contacts : []) {
      if (at.has(one) && at.has(other)) this.#stroke([at.get(one), at.get(other)], "#fff", 1.25);
    }
    pen.setLineDash([]);
    const arrows = [...edges]
      .map(([key, predicates]) => [at.get(key >> 8), at.get(key & 255), predicates])
      .filter(([from, to]) => from && to);
    for (const [from, to, [{ colour }]] of arrows) this.#arrow(from, to, colour);
    for (const [id, [x, y]] of at) {
      pen.beginPath();
      pen.arc(x, y, 5, 0, 2 * Math.PI);
      Object.assign(pen, { fillStyle: data.objects[id].colour, strokeStyle: "#fff", lineWidth: 2 });
      pen.fill();
      pen.stroke();
    }
    for (const [id, place] of at) {
      const doing = interactions.filter(({ subject }) => subject === id).map(({ predicate }) => data.predicates[predicate].label);
      const spot = id < data.firstInstrument ? place : this.#upTheShaft(scene.nodes.get(id), place);
      this.#label(data.objects[id].label, [...new Set(doing)].join(", "), ...spot);
    }
  }

  #stroke(points, colour, lineWidth) {
    const { pen } = this;
    pen.beginPath();
    for (const point of points) pen.lineTo(...point);
    Object.assign(pen, { strokeStyle: colour, lineWidth });
    pen.stroke();
  }

  #arrow(from, to, colour) {
    const angle = Math.atan2(to[1] - from[1], to[0] - from[0]);
    const back = ([x, y], length, turn = 0) => [x - length * Math.cos(angle + turn), y - length * Math.sin(angle + turn)];
    const tip = back(to, 9);
    const points = [from, tip, back(tip, 9, 0.5), tip, back(tip, 9, -0.5)];
    this.#stroke(points, "#fff", 5);
    this.#stroke(points, colour, 2.5);
  }

  // An instrument is named away from its tip, which is what a surgeon wants to see.
  #upTheShaft({ rings }, [x, y]) {
    const points = rings.flatMap(([xs, ys]) => Array.from(xs, (along, i) => this.toCanvas(along, ys[i])));
    const reach = ([across, down]) => Math.hypot(across - x, down - y);
    const end = points.reduce((far, point) => (reach(point) > reach(far) ? point : far), [x, y]);
    const share = Math.min(0.9, (0.4 * this.height) / (reach(end) || 1));
    return [x + share * (end[0] - x), y + share * (end[1] - y)];
  }

  // In the first place around x, y where it covers no other label and no node.
  #label(name, doing, x, y) {
    const { pen } = this;
    const line = this.width < 500 ? 14 : 18;
    const rows = [[name, "#10161dd0", "#fff"], [doing, "#fff", "#10161d"]].filter(([text]) => text);
    const widths = rows.map(([text]) => pen.measureText(text).width + 12);
    const [width, height] = [Math.max(...widths), rows.length * line];
    const boxes = [0, 1, 2]
      .flatMap((far) => [-height - 8 - far * line, 8 + far * line])
      .flatMap((down) => [-width / 2, 8, -width - 8].map((across) => [x + across, y + down]))
      .map(([left, top]) => [clamp(left, 2, this.width - width - 2), clamp(top, 2, this.height - height - 2), width, height]);
    const free = ([left, top]) =>
      this.taken.every(([l, t, w, h]) => left >= l + w || l >= left + width || top >= t + h || t >= top + height);
    const box = boxes.find(free) ?? boxes[0];
    this.taken.push(box);
    rows.forEach(([text, background, colour], row) => {
      const [left, top] = [box[0] + (width - widths[row]) / 2, box[1] + row * line];
      pen.beginPath();
      pen.roundRect(left, top, widths[row], line, 4);
      pen.fillStyle = background;
      pen.fill();
      pen.fillStyle = colour;
      pen.fillText(text, left + 6, top + line / 2 + 0.5);
    });
  }
}

// The centroid of a ring, such as the iris, lies outside it. A ray in a direction that is fixed for
// each object finds a point inside that stays put from frame to frame.
function inside({ id, x, y, rings }) {
  const [dx, dy] = [Math.cos(id * 2.4), Math.sin(id * 2.4)];
  const crossings = [];
  for (const [xs, ys] of rings) {
    for (let i = 0, j = xs.length - 1; i < xs.length; j = i++) {
      const [a, b] = [j, i].map((k) => (ys[k] - y) * dx - (xs[k] - x) * dy);
      if (a > 0 === b > 0) continue;
      const share = a / (a - b);
      crossings.push((xs[j] + share * (xs[i] - xs[j]) - x) * dx + (ys[j] + share * (ys[i] - ys[j]) - y) * dy);
    }
  }
  crossings.sort((a, b) => a - b);
  let [longest, middle] = [0, 0];
  for (let i = 0; i + 1 < crossings.length; i += 2) {
    const [enter, leave] = crossings.slice(i, i + 2);
    if (enter < 0.02 && leave > -0.02) return [x, y];
    const length = (leave - enter) * (enter > 0 ? 2 : 1);
    if (length > longest) [longest, middle] = [length, (enter + leave) / 2];
  }
  return [x + middle * dx, y + middle * dy];
}
