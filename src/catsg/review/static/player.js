// Plays and seeks by record. A picture is only ever drawn together with its own overlay.
// Sends "record" when the record changes, "data" after an edit, and "drawn" after each drawing.

const SLOW_SEEK_MS = 40;
// A picture this many records away is still worth showing until the right one has come.
const NEAR = 10;

class Player extends EventTarget {
  record = 0;
  playing = false;
  #shown = { record: -1, picture: null, scene: null, of: -1 };
  #settling = null;
  #run = 0;

  constructor(root, data, loadBlock, view = [0, 0, 1, 1]) {
    super();
    this.root = root;
    this.scenes = new Scenes(data, loadBlock);
    this.footage = new Footage($("video", root));
    this.overlay = new Overlay($("canvas", root), view);
    root.style.setProperty("--aspect", (data.aspect * (view[2] - view[0])) / (view[3] - view[1]));
    this.#take(data);
    new ResizeObserver(() => this.redraw()).observe(this.overlay.canvas);
    this.footage.video.addEventListener("ended", () => this.#end());
  }

  #take(data) {
    this.data = this.scenes.data = data;
    this.last = data.times.length - 1;
    this.interactions = data.interactions.map(([[subject, predicate, object], first, last, byPerson], number) => (
      { subject, predicate, object, first, last, byPerson, number }
    ));
  }

  async update(data) {
    this.#take(data);
    this.scenes.forget();
    this.dispatchEvent(new Event("data"));
    this.#announce(Math.min(this.record, this.last));
    await this.#settling;
    const shown = this.#shown;
    shown.scene = await this.scenes.at(clamp(shown.of, 0, this.last));
    this.redraw();
  }

  async open(source) {
    this.pause();
    const opened = await this.footage.open(source);
    await this.#settling;
    this.#shown.record = -1;
    await this.settled();
    return opened;
  }

  // The last record that is not after `time`.
  recordAt(time) {
    let [low, high] = [0, this.last];
    while (low < high) {
      const middle = (low + high + 1) >> 1;
      if (this.data.times[middle] <= time + INTO_FRAME_S) low = middle;
      else high = middle - 1;
    }
    return low;
  }

  endOf(record) {
    return this.data.times[record + 1] ?? this.data.end;
  }

  moment(record) {
    return this.data.timed ? clock(this.data.times[record], 1) : `frame ${this.data.frames[record]}`;
  }

  interactionsAt(record) {
    return this.interactions.filter(({ first, last }) => first <= record && record <= last);
  }

  // First and last record of the step that holds `record`.
  segment(record) {
    const { step } = this.data;
    let [first, last] = [record, record];
    while (step[first - 1] === step[record]) first--;
    while (step[last + 1] === step[record]) last++;
    return [first, last];
  }

  #announce(record) {
    this.record = record;
    this.dispatchEvent(new Event("record"));
  }

  seek(record) {
    this.#announce(clamp(record, 0, this.last));
    if (this.playing) return void this.play();
    this.#preview(this.record);
    this.settled();
  }

  stepBy(records) {
    this.pause();
    this.seek(this.record + records);
  }

  // Resolves once the current record's own picture is on show.
  settled() {
    this.#settling ??= this.#settle().finally(() => (this.#settling = null));
    return this.#settling;
  }

  async #settle() {
    while (!this.playing && this.#shown.record !== this.record) {
      const { record } = this;
      const scene = this.scenes.at(record).catch(() => null);
      const picture = await this.footage.picture(record, this.data.times[record]);
      const found = await scene;
      if (!this.playing && Math.abs(record - this.record) <= NEAR) this.#draw(record, picture, found);
    }
  }

  // The browser may need a while for a distant frame; the outlines need not wait for it.
  async #preview(record) {
    const late = new Promise((resolve) => setTimeout(resolve, SLOW_SEEK_MS));
    const [scene] = await Promise.all([this.scenes.at(record).catch(() => null), late]);
    const { of, picture } = this.#shown;
    const worthless = picture ? Math.abs(record - of) > NEAR : record !== of;
    if (!this.playing && record === this.record && worthless) this.#draw(-1, null, scene, record);
  }

  // `record` is -1 for anything but a record's exact picture; `of` is the scene's record.
  #draw(record, picture, scene, of = record) {
    this.#shown = { record, picture, scene, of };
    this.redraw();
  }

  redraw() {
    const { record, picture, scene, of } = this.#shown;
    this.overlay.draw(picture, scene, this.interactionsAt(of), this.data);
    Object.assign(this.overlay.canvas.dataset, { outlines: of, picture: picture ? record : -1 });
    this.dispatchEvent(new Event("drawn"));
  }

  set speed(factor) {
    this.footage.video.defaultPlaybackRate = this.footage.video.playbackRate = factor;
  }

  toggle() {
    if (this.playing) return this.pause();
    if (this.record === this.last) this.#announce(0);
    this.play();
  }

  play() {
    const run = ++this.#run;
    this.playing = true;
    this.#announce(this.record);
    const going = () => run === this.#run;
    return this.footage.ready ? this.#playVideo(going) : this.#playRecords(going);
  }

  #playVideo(going) {
    const { video } = this.footage;
    const onFrame = async (_, { mediaTime }) => {
      if (!going()) return;
      video.requestVideoFrameCallback(onFrame);
      if (video.seeking) return;
      const record = this.recordAt(this.footage.surgeryTime(mediaTime));
      const scene = await this.scenes.at(record).catch(() => null);
      if (!going()) return;
      if (record !== this.record) this.#announce(record);
      this.#draw(-1, video, scene, record);
      this.scenes.at(Math.min(record + 25, this.last)).catch(() => null);
    };
    this.footage.moveTo(this.data.times[this.record]);
    video.requestVideoFrameCallback(onFrame);
    video.play().catch(() => going() && this.pause());
  }

  // Stills, and outlines without their video, follow each other five times a second.
  async #playRecords(going) {
    const begun = { at: performance.now(), record: this.record };
    for (let record = this.record; going() && record <= this.last; ) {
      const picture = await this.footage.picture(record, 0);
      const scene = await this.scenes.at(record).catch(() => null);
      if (!going()) return;
      this.#announce(record);
      this.#draw(record, picture, scene);
      const period = 200 / this.footage.video.playbackRate;
      await new Promise((resolve) => setTimeout(resolve, period));
      const due = begun.record + Math.floor((performance.now() - begun.at) / period);
      record = Math.max(record + 1, Math.min(due, this.last));
    }
    if (going()) this.pause();
  }

  // A slow machine may have shown none of the last frames.
  #end() {
    if (!this.playing) return;
    this.record = this.recordAt(this.footage.surgeryTime(this.footage.video.duration) - 2 * INTO_FRAME_S);
    this.pause();
  }

  pause() {
    if (!this.playing) return;
    this.#run++;
    this.playing = false;
    this.footage.video.pause();
    this.seek(this.record);
  }
}
