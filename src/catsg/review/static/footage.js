// The pictures under the overlay: a video, stills, or nothing.

// A record's time is when its frame begins, and browsers round; this lands safely inside the frame.
const INTO_FRAME_S = 0.002;
const SAME_FRAME_S = 0.09;
// A hidden tab announces no frames.
const FRAME_PATIENCE_MS = 1000;

class Footage {
  #origin = 0;
  #watch = 0;
  ready = false;

  constructor(video) {
    this.video = video;
  }

  // Takes the first of `urls` that plays. `start` is the time in the surgery of its first frame.
  async open({ urls = [], stills = null, start = 0 }) {
    Object.assign(this, { stills, ready: false });
    for (const url of urls) {
      this.video.src = url;
      if ((await this.#next("loadeddata")) && this.video.videoWidth) {
        // A video's own clock need not start at zero.
        this.#origin = this.video.currentTime - start;
        return (this.ready = true);
      }
    }
    return false;
  }

  // Gives false if the video fails first.
  #next(type) {
    return new Promise((resolve) => {
      const listening = new AbortController();
      const end = (event) => (listening.abort(), resolve(event.type === type));
      // Loading another file aborts a seek, but is also how a load begins.
      const failures = type === "seeked" ? ["error", "abort"] : ["error"];
      for (const name of [type, ...failures]) this.video.addEventListener(name, end, listening);
    });
  }

  // On a busy machine, "seeked" can come while the element still holds the frame from before.
  #frameAt(time) {
    this.video.cancelVideoFrameCallback(this.#watch);
    return new Promise((resolve) => {
      const watch = () => (this.#watch = this.video.requestVideoFrameCallback((_, { mediaTime }) =>
        Math.abs(this.surgeryTime(mediaTime) - time) < SAME_FRAME_S ? resolve() : watch()));
      watch();
    });
  }

  moveTo(time) {
    this.video.currentTime = this.#origin + time + INTO_FRAME_S;
  }

  surgeryTime(mediaTime) {
    return mediaTime - this.#origin;
  }

  // The picture of a record, or null. It is a copy: after quick seeks the video element itself
  // may go on showing an earlier frame.
  async picture(record, time) {
    if (this.stills) {
      const image = element("img", { src: this.stills[record] });
      return image.decode().then(() => image, () => null);
    }
    const { video } = this;
    if (!this.ready || video.error || this.#origin + time < -INTO_FRAME_S) return null;
    if (this.#origin + time > video.duration) return null;
    const arrived = this.#frameAt(time);
    this.moveTo(time);
    if (!(await this.#next("seeked"))) return null;
    await Promise.race([arrived, new Promise((resolve) => setTimeout(resolve, FRAME_PATIENCE_MS))]);
    const copy = element("canvas", { width: video.videoWidth, height: video.videoHeight });
    copy.getContext("2d", { alpha: false }).drawImage(video, 0, 0);
    return copy;
  }
}
