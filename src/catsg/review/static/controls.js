// The buttons under the picture, the panel beside it, and the keys that both pages share.

function sentence({ objects, predicates }, { subject, predicate, object }) {
  return [
    swatch(objects[subject].colour),
    objects[subject].label,
    element("br"),
    element("b", {}, predicates[predicate].label),
    ` → ${objects[object].label}`,
  ];
}

function showNow(player) {
  const { data, record, root } = player;
  const step = data.steps[data.step[record]];
  const unknown = data.assessed[record] ? "Not determined" : "No eye in view";
  $("#step", root).replaceChildren(...(step ? [swatch(step.colour), step.label] : [unknown]));
  const confidence = step && data.confidence[record];
  $("#confidence", root).textContent = confidence ? `model's confidence ${confidence} %` : "";
  $("#play", root).textContent = player.playing ? "Pause" : "Play";
  const total = data.timed ? clock(data.end) : data.frames.at(-1);
  $("#time", root).textContent = `${player.moment(record)} / ${total}`;
  $("#frame", root).textContent = data.timed ? `frame ${data.frames[record]}` : "";

  const rows = player.interactionsAt(record).map((interaction) => {
    const row = element("li", {}, ...sentence(data, interaction));
    row.dataset.interaction = interaction.number;
    return row;
  });
  fillList($("#doing", root), rows, "None marked");
  const near = ({ record: at }) => at <= record && data.times[record] - data.times[at] < 4;
  const note = data.notes.findLast(near);
  Object.assign($("#caption", root), { hidden: !note, textContent: note?.text ?? "" });

  player.scenes.at(record).then((scene) => {
    if (record !== player.record) return;
    const instruments = data.objects.filter((_, id) => id >= data.firstInstrument && scene.nodes.has(id));
    const items = instruments.map(({ colour, label }) => element("li", {}, swatch(colour), label));
    fillList($("#in-view", root), items, "No instrument");
  }, () => fillList($("#in-view", root), [], "Could not be loaded"));
}

// Gives the shared keys: `keys` as KeyboardEvent.key has them, with "Shift+" before named ones.
function connectControls(player, timeline) {
  const { root } = player;
  player.addEventListener("record", () => showNow(player));
  $("#play", root).onclick = $("canvas", root).onclick = () => player.toggle();
  $("#back", root).onclick = () => player.stepBy(-1);
  $("#forward", root).onclick = () => player.stepBy(1);
  $("#speed", root).onchange = ({ target }) => {
    player.speed = Number(target.value);
    target.blur();
    player.seek(player.record);
  };
  for (const box of root.querySelectorAll("[data-layer]")) {
    box.onchange = () => {
      player.overlay.layers[box.dataset.layer] = box.checked;
      player.redraw();
    };
  }
  $("#zoom-in", root).onclick = () => timeline.zoomBy(2);
  $("#zoom-out", root).onclick = () => timeline.zoomBy(0.5);

  const layer = (name) => () => $(`[data-layer=${name}]`, root).click();
  const skip = (records) => () => player.seek(player.record + records);
  return [
    { keys: [" "], does: "Play or pause", run: () => player.toggle() },
    { keys: ["ArrowLeft"], does: "One frame back", run: () => player.stepBy(-1) },
    { keys: ["ArrowRight"], does: "One frame on", run: () => player.stepBy(1) },
    { keys: ["Shift+ArrowLeft"], does: "25 frames (5 s) back", run: skip(-25) },
    { keys: ["Shift+ArrowRight"], does: "25 frames (5 s) on", run: skip(25) },
    { keys: ["j"], does: "Previous step", run: () => player.seek(player.segment(Math.max(player.record - 1, 0))[0]) },
    { keys: ["k"], does: "Next step", run: () => player.seek(player.segment(player.record)[1] + 1) },
    { keys: ["m"], does: "Show or hide the masks", run: layer("masks") },
    { keys: ["g"], does: "Show or hide the graph", run: layer("graph") },
    { keys: ["+", "="], does: "Zoom the timeline in", run: () => timeline.zoomBy(2) },
    { keys: ["-"], does: "Zoom the timeline out", run: () => timeline.zoomBy(0.5) },
  ];
}

// Letters are lower case whatever Caps Lock says, and Ctrl stands for Command too.
function keyName({ key, shiftKey, ctrlKey, metaKey, altKey }) {
  const letter = /^[a-z]$/i.test(key);
  const shift = shiftKey && (letter || key.length > 1) ? "Shift+" : "";
  return `${ctrlKey || metaKey ? "Ctrl+" : ""}${altKey ? "Alt+" : ""}${shift}${letter ? key.toLowerCase() : key}`;
}

function listenForKeys(actions) {
  addEventListener("keydown", (event) => {
    const action = !isForControl(event) && actions.find(({ keys }) => keys.includes(keyName(event)));
    if (!action) return;
    event.preventDefault();
    action.run();
  });
}

// `#t=SECONDS` in the address, or in a link on the page, goes to that moment.
function followTimeLinks(player) {
  const go = (hash) => /^#t=[\d.]+$/.test(hash) && player.seek(player.recordAt(Number(hash.slice(3))));
  addEventListener("hashchange", () => go(location.hash));
  addEventListener("click", (event) => {
    const link = event.target.closest("a[href^='#t=']");
    if (!link) return;
    event.preventDefault();
    go(link.hash);
    $(".stage", player.root).scrollIntoView({ block: "nearest", behavior: "smooth" });
  });
  player.seek(0);
  go(location.hash);
}
