// What concerns the whole surgery: technique, notes, starting afresh, handing over and approving.

class Verdicts {
  constructor(player, saver) {
    Object.assign(this, { player, saver });
  }

  #signed(title, fields, verb, action, values) {
    const name = element("input", { type: "text", name: "by", value: this.saver.name, maxLength: 200 });
    return ask(title, [...fields, element("label", {}, "Your name (optional)", name)], verb, (form) => {
      this.saver.name = form.get("by");
      return this.saver.send(action, values(form));
    });
  }

  technique() {
    const { techniques, technique } = this.player.data;
    const options = [...techniques.map((name) => [name, name]), ["", "Not determined"]];
    return ask("Set the technique", [choice("Technique", "name", options, technique)], "Save", (form) =>
      this.saver.send("technique", { name: form.get("name") || null }));
  }

  note(record) {
    const { notes, frames } = this.player.data;
    const old = notes.find((note) => note.record === record);
    const fields = [writing(old ? "Note (empty it to remove it)" : "Note", "text", old?.text)];
    return this.#signed(`Note at ${this.player.moment(record)}`, fields, "Save", "note", (form) => ({ frame: frames[record], text: form.get("text") }));
  }

  clear() {
    const text = "This takes away every step and interaction and the technique, so that you can mark them yourself. The masks stay, and Undo brings everything back.";
    return ask("Start from nothing", [element("p", {}, text)], "Start from nothing", () => this.saver.send("clear"));
  }

  submit() {
    return this.#signed("Hand over for review", [writing("Comment", "comment")], "Hand over", "submit", (form) => ({ comment: form.get("comment") }));
  }

  sendBack() {
    const fields = [writing("What needs to change", "comment"), remark("This withdraws any approval.")];
    return this.#signed("Send back", fields, "Send back", "send back", (form) => ({ comment: form.get("comment") }));
  }

  approve() {
    const { data, interactions } = this.player;
    const frames = Object.values(data.redrawn);
    const confirmed = frames.filter(Boolean).length;
    const before = data.verdicts.findLast(({ action }) => action === "approve");
    const predicates = data.predicates.map(({ name, label }, id) => {
      const own = interactions.filter(({ predicate }) => predicate === id);
      // Whoever checked only the steps must not turn the model's interactions into labels.
      const checked = before ? before.predicates.includes(name) : own.some(({ byPerson }) => byPerson);
      return tick(`${label} (${own.length})`, "predicates", checked, name);
    });
    const fields = [
      remark("What you tick becomes a human label, for training and for scoring the model."),
      data.step.some((step) => step >= 0) && tick("The steps are right", "steps", true),
      data.hasTechnique && tick(`The technique is ${data.technique}`, "technique", true),
      confirmed > 0 && tick(`The outlines of ${confirmed} confirmed frame${confirmed > 1 ? "s" : ""}`, "outlines", true),
      frames.length > confirmed && remark(`Redrawn but not confirmed with C, and so not labels: ${frames.length - confirmed} of the frames.`),
      element("fieldset", {}, element("legend", {}, "Interactions that are right and complete"), ...predicates.slice(1)),
      writing("Comment", "comment"),
    ];
    return this.#signed("Approve", fields, "Approve", "approve", (form) => ({
      comment: form.get("comment"),
      predicates: form.getAll("predicates"),
      ...Object.fromEntries(["steps", "technique", "outlines"].map((part) => [part, form.has(part)])),
    }));
  }
}
