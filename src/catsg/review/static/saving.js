// The page changes only after the server has answered that an edit is on disk.

class Saver {
  #busy = false;

  constructor(player, timeline) {
    Object.assign(this, { player, timeline });
    addEventListener("beforeunload", (event) => this.#busy && event.preventDefault());
    document.addEventListener("visibilitychange", () => {
      if (!document.hidden && !this.#busy && !$("dialog")) this.#catchUp().catch(() => null);
    });
  }

  get name() {
    return localStorage.getItem("catsg-name") ?? "";
  }

  set name(name) {
    localStorage.setItem("catsg-name", name.trim());
  }

  async #show(state) {
    this.timeline.replace(state.timeline);
    await this.player.update(state).catch(() => null);
  }

  async #catchUp() {
    const before = this.player.data.version;
    const state = await (await fetch("state")).json();
    if (this.player.data.version === before && state.version !== before) await this.#show(state);
  }

  #say(text, failed = false) {
    Object.assign($("#saved"), { textContent: text, className: failed ? "problem small" : "muted small" });
  }

  // Throws the reason if the edit was not saved.
  async send(action, fields = {}) {
    const body = JSON.stringify({ version: this.player.data.version, request: { action, by: this.name, ...fields } });
    this.#busy = true;
    this.#say("Saving…");
    try {
      const answer = await fetch("edits", { method: "POST", headers: { "Content-Type": "application/json" }, body }).catch(() => {
        throw new Error("the server does not answer. Start catsg review again, then try once more");
      });
      if (answer.status === 409) await this.#catchUp();
      if (!answer.ok) throw new Error(await answer.text());
      await this.#show(await answer.json());
      const { latest, undone } = this.player.data;
      this.#say(action === "undo" ? `Saved: undid ${described(undone)}` : `Saved: ${described(latest)}`);
    } catch (error) {
      this.#say("Not saved", true);
      throw new Error(`Not saved: ${error.message}.`);
    } finally {
      this.#busy = false;
    }
  }
}

function described(edit) {
  const [one] = [...(edit.add ?? []), ...(edit.remove ?? [])];
  const phrases = {
    clear: () => "starting from nothing",
    step: () => `step ${edit.span.step ?? "not determined"}`,
    interactions: () => `${["deletion", edit.remove.length ? "change" : "marking", "split"][edit.add.length]} of ${one.predicate}`,
    technique: () => `technique ${edit.name ?? "not determined"}`,
    rename: () => `${edit.instrument} as ${edit.to ?? "nothing"}`,
    outline: () => `${edit.confirmed ? "confirmed " : ""}outlines of frame ${edit.frame}`,
    note: () => (edit.text ? "note" : "removal of a note"),
    submit: () => "handing over",
    "send back": () => "sending back",
    approve: () => "approval",
  };
  return phrases[edit.action]();
}
