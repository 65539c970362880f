// Intervals: the marked range, interactions and steps. Methods take the record at the key press.

const sameInteraction = (one, other) =>
  ["subject", "predicate", "object", "first"].every((part) => one[part] === other?.[part]);

class Marking extends EventTarget {
  marks = { from: null, to: null };
  #selected = null;

  constructor(player, timeline, saver) {
    super();
    Object.assign(this, { player, timeline, saver });
  }

  get data() {
    return this.player.data;
  }

  get selected() {
    return this.player.interactions.find((interaction) => sameInteraction(interaction, this.#selected));
  }

  select(interaction) {
    this.#selected = interaction;
    this.dispatchEvent(new Event("change"));
  }

  // With one end marked, the playhead is the other.
  range(record) {
    const { from, to } = this.marks;
    return from === null && to === null ? null : [from ?? record, to ?? record].sort((a, b) => a - b);
  }

  mark(marks) {
    Object.assign(this.marks, marks);
    this.dispatchEvent(new Event("change"));
  }

  unmark() {
    this.mark({ from: null, to: null });
  }

  stretch([first, last]) {
    return first === last ? this.player.moment(first) : `${this.player.moment(first)} to ${this.player.moment(last)}`;
  }

  frames([first, last]) {
    return { first: this.data.frames[first], last: this.data.frames[last] };
  }

  // Objects as options, those of `first` on top.
  objectOptions(wanted, first) {
    const ids = [...this.data.objects.keys()].filter(wanted);
    const rank = (id) => (first.has(id) ? 0 : 2) + (id < this.data.firstInstrument ? 1 : 0);
    return ids.sort((a, b) => rank(a) - rank(b)).map((id) => [id, this.data.objects[id].label]);
  }

  // Steps through those under the playhead, then on to the next one in time.
  selectNext(record, direction) {
    const { interactions } = this.player;
    const here = this.player.interactionsAt(record);
    const at = here.indexOf(this.selected);
    const next = at < 0 ? here[0] ?? (direction > 0 ? interactions.find(({ first }) => first > record) : interactions.findLast(({ first }) => first < record))
      : here[at + direction] ?? interactions[this.selected.number + direction];
    if (!next) throw new Error("There is no further interaction.");
    this.select(next);
    if (!here.includes(next)) this.player.seek(next.first);
  }

  #current(record) {
    const here = this.player.interactionsAt(record);
    const interaction = this.selected ?? (here.length === 1 && here[0]);
    if (!interaction) throw new Error("Select an interaction first: click it, or press E.");
    return interaction;
  }

  async #change(remove, add) {
    const { objects, predicates } = this.data;
    const named = ({ subject, predicate, object, first, last }) => ({
      subject: objects[subject].name,
      predicate: predicates[predicate].name,
      object: objects[object].name,
      ...this.frames([first, last]),
    });
    await this.saver.send("interactions", { remove: remove.map(named), add: add.map(named) });
    this.select(add.at(-1));
  }

  #askInteraction(title, start, inView, save) {
    const { targets, predicates } = this.data;
    const subjects = this.objectOptions((id) => targets[id].length, inView);
    const subject = start.subject ?? subjects[0][0];
    // What this instrument, or else any, does most often is the likeliest answer.
    const usual = (part, like) => {
      const counts = new Map();
      for (const other of this.player.interactions.filter(like)) counts.set(other[part], (counts.get(other[part]) ?? 0) + 1);
      return [...counts].sort((a, b) => b[1] - a[1])[0]?.[0];
    };
    const predicate = start.predicate ?? usual("predicate", (other) => other.subject === subject) ?? 1;
    const usualTarget = (id) => usual("object", (other) => other.predicate === id) ?? 0;
    const fields = [
      choice("Instrument", "subject", subjects, subject),
      choice("Does", "predicate", predicates.map(({ label }, id) => [id, label]).slice(1), predicate),
      choice("To", "object", this.objectOptions(() => true, inView), start.object ?? usualTarget(predicate)),
    ];
    fields[1].onchange = ({ target }) => {
      if (start.object === undefined) $("select", fields[2]).value = usualTarget(Number(target.value));
    };
    return ask(title, fields, "Save", (form) => {
      const chosen = Object.fromEntries([...form].map(([part, id]) => [part, Number(id)]));
      return save({ ...start, ...chosen });
    });
  }

  async add(record) {
    const [first, last] = this.range(record) ?? [record, Math.min(record + 4, this.player.last)];
    const { nodes } = await this.player.scenes.at(clamp(record, first, last));
    await this.#askInteraction(`Interaction, ${this.stretch([first, last])}`, { first, last }, nodes, async (added) => {
      await this.#change([], [added]);
      this.unmark();
    });
  }

  async alter(record) {
    const old = this.#current(record);
    const { nodes } = await this.player.scenes.at(old.first);
    await this.#askInteraction(`Interaction, ${this.stretch([old.first, old.last])}`, old, nodes, (changed) => this.#change([old], [changed]));
  }

  reshape(record, ends, old = this.#current(record)) {
    return this.#change([old], [{ ...old, ...ends }]);
  }

  shift(record, by) {
    const old = this.#current(record);
    if (old.first + by < 0 || old.last + by > this.player.last) throw new Error("It cannot move beyond the video.");
    return this.reshape(record, { first: old.first + by, last: old.last + by });
  }

  split(record) {
    const old = this.#current(record);
    if (record <= old.first || record > old.last) throw new Error("To split it, put the playhead inside it, after its first frame.");
    return this.#change([old], [{ ...old, last: record - 1 }, { ...old, first: record }]);
  }

  remove(record) {
    return this.#change([this.#current(record)], []);
  }

  #paint(step, range) {
    return this.saver.send("step", { span: { step: this.data.steps[step]?.name ?? null, ...this.frames(range) } });
  }

  setStep(record) {
    const [segment, marked] = [this.player.segment(record), this.range(record)];
    const ranges = [
      marked && ["The marked range", marked],
      ["From here to the next step", [record, segment[1]]],
      ["All of this step", segment],
    ].filter(Boolean);
    const steps = [...this.data.steps.map(({ label }, id) => [id, label]), [-1, "Not determined"]];
    const fields = [
      choice("Step", "step", steps, this.data.step[record]),
      choice("Applies to", "range", ranges.map(([name, range], index) => [index, `${name} (${this.stretch(range)})`]), 0),
    ];
    return ask("Set the step", fields, "Save", async (form) => {
      await this.#paint(form.get("step"), ranges[form.get("range")][1]);
      this.unmark();
    });
  }

  // A boundary is the first record of a step.
  nearestBoundary(record) {
    const [first, last] = this.player.segment(record);
    const boundaries = [first, last + 1].filter((at) => at > 0 && at <= this.player.last);
    return boundaries.sort((a, b) => Math.abs(a - record) - Math.abs(b - record))[0];
  }

  moveBoundary(record, boundary = this.nearestBoundary(record)) {
    if (boundary === undefined) throw new Error("There is no step boundary yet; press S to set a step.");
    if (boundary === record) throw new Error("The boundary is here already.");
    const { step } = this.data;
    return record < boundary ? this.#paint(step[boundary], [record, boundary - 1]) : this.#paint(step[boundary - 1], [boundary, record - 1]);
  }

  // For Timeline.onGrab. `later` runs an edit in its turn.
  grab(event, record, later) {
    const { player, timeline } = this;
    const near = (time, reach = 5) => Math.abs(timeline.clientX(time) - event.clientX) <= reach;
    const drag = (rangeAt, save) => ({
      move: (to) => (player.seek(to), timeline.showRange(rangeAt(to))),
      drop: (to) => (this.mark({}), to !== null && later(() => save(to))),
    });
    const bar = event.target.closest("[data-interaction]");
    const old = bar && player.interactions[bar.dataset.interaction];
    this.select(old);
    if (old) {
      const reach = Math.min(5, bar.offsetWidth / 4);
      const rangeAt = (to) => {
        if (near(this.data.times[old.first], reach)) return [Math.min(to, old.last), old.last];
        if (near(player.endOf(old.last), reach)) return [old.first, Math.max(to, old.first)];
        const by = clamp(to - record, -old.first, player.last - old.last);
        return [old.first + by, old.last + by];
      };
      return drag(rangeAt, (to) => this.reshape(to, { first: rangeAt(to)[0], last: rangeAt(to)[1] }, old));
    }
    const boundary = this.nearestBoundary(record);
    if (event.target.closest(".steps") && boundary && near(this.data.times[boundary])) {
      const within = (to) => clamp(to, player.segment(boundary - 1)[0], Math.min(player.segment(boundary)[1] + 1, player.last));
      return drag((to) => [within(to), boundary].sort((a, b) => a - b), (to) => this.moveBoundary(within(to), boundary));
    }
    return event.shiftKey ? { move: (to) => (this.mark({ from: record, to }), player.seek(to)), drop() {} } : null;
  }
}
