// Masks: which instrument one is, drawing one, and confirming a frame's.

class Outlining extends EventTarget {
  // While an outline is being drawn: { label, points, end }.
  drawing = null;

  constructor(player, marking, saver) {
    super();
    Object.assign(this, { player, marking, saver });
    player.addEventListener("drawn", () => this.#trace());
  }

  async rename(record) {
    const { marking, player } = this;
    const { objects, firstInstrument, appearances } = player.data;
    const marked = marking.range(record);
    const [first, last] = marked ?? [record, record];
    const appearance = (id) => appearances[id].find(([from, to]) => from <= last && to >= first);
    const { nodes } = await player.scenes.at(record);
    const shown = marking.objectOptions((id) => id >= firstInstrument && appearance(id), nodes);
    if (!shown.length) throw new Error("No instrument is in view here.");
    const all = marking.objectOptions((id) => id >= firstInstrument, new Set());
    const ranges = [marked && ["marked", `The marked range (${marking.stretch(marked)})`], ["whole", "As long as it stays in view"], ["frame", "This frame"]];
    const fields = [
      choice("The mask called", "instrument", shown),
      choice("Is really", "to", [...all, [-1, "Nothing: remove it"]], shown[0][0]),
      choice("Applies to", "range", ranges.filter(Boolean)),
      remark("Where that instrument has a mask already, the two merge."),
    ];
    $("select", fields[shown.length > 1 ? 0 : 1]).autofocus = true;
    await ask("Correct an instrument", fields, "Save", async (form) => {
      const id = Number(form.get("instrument"));
      const range = { marked, whole: appearance(id), frame: [record, record] }[form.get("range")];
      await this.saver.send("rename", { instrument: objects[id].name, to: objects[form.get("to")]?.name ?? null, ...marking.frames(range) });
      marking.unmark();
    });
  }

  // Outlines are judged against the picture, so it must be the record's own.
  async #requirePicture(record) {
    this.player.seek(record);
    await this.player.settled();
    if (this.player.overlay.canvas.dataset.picture !== String(record)) throw new Error("That needs this frame's picture, which is not on show.");
  }

  async confirm(record) {
    await this.#requirePicture(record);
    const { frames, redrawn } = this.player.data;
    await this.saver.send("confirm", { frame: frames[record], confirmed: !redrawn[record] });
  }

  async draw(record) {
    await this.#requirePicture(record);
    const { objects, frames } = this.player.data;
    const { nodes } = await this.player.scenes.at(record);
    const modes = [["replace", "Draw its outline anew"], ["add", "Add a piece to it"], ["remove", "Remove it from this frame"]];
    const fields = [choice("Object", "object", this.marking.objectOptions(() => true, nodes)), choice("What to do", "mode", modes)];
    let chosen = null;
    await ask(`Outline at ${this.player.moment(record)}`, fields, "Continue", (form) => (chosen = Object.fromEntries(form)));
    if (!chosen) return;
    const { name, label } = objects[chosen.object];
    const save = (points) => this.saver.send("draw", { frame: frames[record], object: name, mode: chosen.mode, points });
    await (chosen.mode === "remove" ? save([]) : this.#collect(label, save));
  }

  // Takes over the pointer and the keys until the outline is saved or dropped.
  #collect(label, save) {
    const { canvas } = this.player.overlay;
    const listening = new AbortController();
    const options = { capture: true, signal: listening.signal };
    const points = [];
    const changed = () => {
      this.player.overlay.bare = Boolean(this.drawing);
      this.player.redraw();
      this.dispatchEvent(new Event("change"));
    };
    const add = (event) => {
      const { left, top, width, height } = canvas.getBoundingClientRect();
      const point = [clamp((event.clientX - left) / width, 0, 1), clamp((event.clientY - top) / height, 0, 1)];
      const [x, y] = points.at(-1) ?? [-1, -1];
      if (Math.hypot((point[0] - x) * width, (point[1] - y) * height) > 4) points.push(point);
      changed();
    };
    return new Promise((resolve) => {
      let saving = false;
      const end = async (keep) => {
        if (saving) return;
        saving = true;
        try {
          if (keep) await save(points);
          listening.abort();
          this.drawing = null;
          resolve(changed());
        } catch (error) {
          tell(error.message);
        }
        saving = false;
      };
      const keys = { Enter: () => end(true), Escape: () => end(false), Backspace: () => (points.pop(), changed()) };
      addEventListener("keydown", (event) => {
        if (event.ctrlKey || event.metaKey || event.key === "m") return;
        event.stopPropagation();
        event.preventDefault();
        keys[event.key]?.();
      }, options);
      const { parentElement: stage } = canvas;
      stage.addEventListener("click", (event) => event.stopPropagation(), options);
      stage.addEventListener("dblclick", () => end(true), options);
      stage.addEventListener("pointerdown", (event) => (canvas.setPointerCapture(event.pointerId), add(event)), options);
      stage.addEventListener("pointermove", (event) => event.buttons && add(event), options);
      this.drawing = { label, points, end };
      changed();
    });
  }

  #trace() {
    if (!this.drawing) return;
    const { overlay } = this.player;
    const { pen } = overlay;
    const points = this.drawing.points.map((point) => overlay.toCanvas(...point));
    pen.beginPath();
    for (const point of points) pen.lineTo(...point);
    pen.closePath();
    Object.assign(pen, { fillStyle: "#fff4", strokeStyle: "#fff", lineWidth: 1.5 });
    pen.fill();
    pen.stroke();
    pen.fillStyle = "#fff";
    for (const [x, y] of points) pen.fillRect(x - 2, y - 2, 4, 4);
  }
}
