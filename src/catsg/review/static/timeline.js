// Makes the timeline of timeline.py follow the player, seek and zoom.

class Timeline {
  zoom = 1;
  // Is offered each press first. It may answer with { move, drop }, which are given records.
  onGrab = () => null;

  constructor(holder, player) {
    Object.assign(this, { holder, player });
    this.playhead = element("div", { className: "playhead" });
    this.range = element("div", { className: "range", hidden: true });
    this.marks = element("div", { className: "marks" }, this.range, this.playhead);
    this.#adopt();
    player.addEventListener("record", () => this.#follow());
    holder.addEventListener("pointerdown", (event) => this.#press(event));
    holder.addEventListener("scroll", () => this.#ticks(), true);
    holder.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    new ResizeObserver(() => (this.#follow(), this.#ticks())).observe(holder);
  }

  #adopt() {
    this.sheet = $(".sheet", this.holder);
    this.track = $(".steps .track", this.holder);
    $(".lanes", this.holder).append(this.marks);
    this.#setZoom(this.zoom);
  }

  // `html` is the server's own rendering, in which people's text is escaped.
  replace(html) {
    const { scrollLeft, scrollTop } = this.sheet;
    this.holder.innerHTML = html;
    this.#adopt();
    Object.assign(this.sheet, { scrollLeft, scrollTop });
    this.#ticks();
  }

  share(time) {
    const { times, end } = this.player.data;
    return (time - times[0]) / (end - times[0]);
  }

  #timeAt(clientX) {
    const { times, end } = this.player.data;
    const { left, width } = this.track.getBoundingClientRect();
    return times[0] + ((clientX - left) / width) * (end - times[0]);
  }

  // Where a time is on the screen.
  clientX(time) {
    const { left, width } = this.track.getBoundingClientRect();
    return left + this.share(time) * width;
  }

  showRange(range) {
    this.range.hidden = !range;
    if (!range) return;
    const [left, right] = [this.player.data.times[range[0]], this.player.endOf(range[1])].map((time) => this.share(time));
    Object.assign(this.range.style, { left: `${left * 100}%`, width: `${(right - left) * 100}%` });
  }

  reveal(bar) {
    if (!bar || this.pressed) return;
    const { top, bottom } = bar.getBoundingClientRect();
    const [above, below] = [$(".pinned", this.holder), this.sheet].map((part) => part.getBoundingClientRect().bottom);
    this.sheet.scrollTop += Math.min(top - above - 4, Math.max(0, bottom + 16 - below));
  }

  #visible() {
    const { left } = this.sheet.getBoundingClientRect();
    return [left + $(".name", this.holder).offsetWidth, left + this.sheet.clientWidth];
  }

  #follow() {
    const time = this.player.data.times[this.player.record];
    this.playhead.style.left = `${this.share(time) * 100}%`;
    if (this.zoom === 1 || this.pressed) return;
    const [[left, right], x] = [this.#visible(), this.clientX(time)];
    if (x < left || x > right - 10) this.sheet.scrollLeft += x - (left + (right - left) / 4);
  }

  #setZoom(zoom) {
    this.zoom = clamp(zoom, 1, Math.max(1, this.player.last / 60));
    $(".catsg-timeline", this.holder).style.setProperty("--zoom", this.zoom);
  }

  // The time under `clientX`, or else the playhead, keeps its place.
  zoomBy(factor, clientX) {
    clientX ??= clamp(this.clientX(this.player.data.times[this.player.record]), ...this.#visible());
    const time = this.#timeAt(clientX);
    this.#setZoom(this.zoom * factor);
    this.sheet.scrollLeft += this.clientX(time) - clientX;
    this.#ticks();
  }

  #wheel(event) {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    this.zoomBy(Math.exp(-clamp(event.deltaY, -50, 50) / 100), event.clientX);
  }

  #ticks() {
    const { timed, tickSpacings } = this.player.data;
    const [left, right] = this.#visible();
    if (!timed || right <= left) return;
    const [from, to] = [this.#timeAt(left), this.#timeAt(right)];
    const least = ((to - from) / (right - left)) * 64;
    const spacing = tickSpacings.find((seconds) => seconds >= least) ?? least;
    const ticks = [];
    for (let time = Math.max(0, Math.floor(from / spacing)) * spacing; time < to - least / 2; time += spacing) {
      ticks.push(element("span", { style: `left:${this.share(time) * 100}%` }, clock(time)));
    }
    $(".ticks", this.holder).replaceChildren(...ticks);
  }

  #press(event) {
    if (event.button || !event.target.closest(".track")) return;
    const { player, holder } = this;
    const recordOf = ({ clientX }) => player.recordAt(this.#timeAt(clientX));
    this.pressed = true;
    const grab = this.onGrab(event, recordOf(event));
    const listening = new AbortController();
    let dragged = false;
    const move = (moved) => {
      dragged ||= Math.abs(moved.clientX - event.clientX) > 3;
      if (dragged && grab) grab.move(recordOf(moved));
      else if (dragged) player.seek(recordOf(moved));
    };
    const end = (last) => {
      listening.abort();
      this.pressed = false;
      if (dragged) grab?.drop(last.type === "pointerup" ? recordOf(last) : null);
    };
    holder.setPointerCapture(event.pointerId);
    holder.addEventListener("pointermove", move, listening);
    for (const type of ["pointerup", "pointercancel"]) holder.addEventListener(type, end, listening);
    player.seek(recordOf(event));
  }
}
