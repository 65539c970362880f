// Starts the review app: one table of actions gives the keys, the buttons and the help.

async function loadBlock(block) {
  const answer = await fetch(`scenes/${block}`);
  if (!answer.ok) throw new Error(await answer.text());
  return answer;
}

const player = new Player($("main"), embedded("surgery"), loadBlock);
const timeline = new Timeline($("#timeline"), player);
const saver = new Saver(player, timeline);
const marking = new Marking(player, timeline, saver);
const outlining = new Outlining(player, marking, saver);
const verdicts = new Verdicts(player, saver);

let messageTimer;
function tell(text) {
  Object.assign($("#message"), { textContent: text, hidden: !text });
  clearTimeout(messageTimer);
  messageTimer = setTimeout(() => ($("#message").hidden = true), 8000);
}

// Edits run one after the other, each on what the one before left.
let turn = Promise.resolve();
function later(edit) {
  const { record } = player;
  player.pause();
  tell("");
  // A key that was pressed just before a dialog opened was meant for the dialog.
  const dialogs = dialogsOpened;
  turn = turn.then(() => dialogs === dialogsOpened && edit(record)).catch((error) => tell(error.message));
}

let doubt = -1;
function nextDoubt(by) {
  const { doubts } = player.data;
  if (!doubts.length) return tell("Nothing uncertain is left.");
  doubt = (Math.max(doubt + by, -1) + doubts.length) % doubts.length;
  player.pause();
  player.seek(doubts[doubt][1]);
}

// A key that waits for a slow save was not meant for what is clicked in the meantime.
let clicks = 0;
function unlessClicked(run) {
  const before = clicks;
  later((at) => (clicks === before ? run(at) : tell("Not done: you clicked elsewhere before its turn came.")));
}

const edit = (place, button, keys, does, run) => ({ place, button, keys, does, run: () => unlessClicked(run) });
const actions = [
  ...connectControls(player, timeline),
  { keys: ["u"], does: "Next least certain moment", run: () => nextDoubt(1) },
  { keys: ["Shift+u"], does: "The one before", run: () => nextDoubt(-1) },
  { place: "Interaction", button: "In", keys: ["i"], does: "Mark the start of a range", run: () => marking.mark({ from: player.record }) },
  { place: "Interaction", button: "Out", keys: ["o"], does: "Mark its end", run: () => marking.mark({ to: player.record }) },
  { keys: ["Escape"], does: "Drop the range and the selection", run: () => (marking.unmark(), marking.select(null)) },
  edit("Interaction", "Add", ["a"], "Add an interaction over the range", (at) => marking.add(at)),
  edit(null, null, ["e"], "Select the next interaction", (at) => marking.selectNext(at, 1)),
  edit(null, null, ["Shift+e"], "Select the one before", (at) => marking.selectNext(at, -1)),
  edit("Interaction", "Change", ["Enter"], "Change what the selected one is", (at) => marking.alter(at)),
  edit(null, null, ["Shift+i"], "Move its start here", (at) => marking.reshape(at, { first: at })),
  edit(null, null, ["Shift+o"], "Move its end here", (at) => marking.reshape(at, { last: at })),
  edit(null, null, [","], "Move it one frame earlier", (at) => marking.shift(at, -1)),
  edit(null, null, ["."], "Move it one frame later", (at) => marking.shift(at, 1)),
  edit("Interaction", "Split", ["x"], "Split it here", (at) => marking.split(at)),
  edit("Interaction", "Delete", ["Delete", "Backspace"], "Delete it", (at) => marking.remove(at)),
  edit("Steps", "Set", ["s"], "Set the step", (at) => marking.setStep(at)),
  edit("Steps", "Boundary", ["b"], "Move the nearest step boundary here", (at) => marking.moveBoundary(at)),
  player.data.techniques.length && edit("Steps", "Technique", ["t"], "Set the technique", () => verdicts.technique()),
  edit("Masks", "Rename", ["r"], "Correct which instrument a mask is", (at) => outlining.rename(at)),
  edit("Masks", "Draw", ["d"], "Redraw, add or remove an outline", (at) => outlining.draw(at)),
  edit("Masks", "Confirm", ["c"], "Confirm this frame's outlines, or no longer", (at) => outlining.confirm(at)),
  edit("More", "Note", ["n"], "Leave a note here", (at) => verdicts.note(at)),
  edit("More", "Undo", ["z", "Ctrl+z"], "Undo", () => saver.send("undo")),
  edit("More", "Redo", ["y", "Shift+z", "Ctrl+y", "Ctrl+Shift+z"], "Redo", () => saver.send("redo")),
  edit("verdict", "Start from nothing", ["Shift+x"], "Start from nothing", () => verdicts.clear()),
  edit("verdict", "Hand over", ["h"], "Hand over for review", () => verdicts.submit()),
  edit("verdict", "Send back", ["Shift+v"], "Send back with a comment", () => verdicts.sendBack()),
  edit("verdict", "Approve", ["v"], "Approve", () => verdicts.approve()),
  edit("More", "Keys", ["?"], "Show the keys", showKeys),
].filter(Boolean);

function keycap([key]) {
  const signs = { " ": "Space", ArrowLeft: "←", ArrowRight: "→", Escape: "Esc", Delete: "Del", Enter: "↵" };
  const [, shift, rest] = key.match(/^(Shift\+)?(.+)$/);
  return element("kbd", {}, (shift ? "⇧" : "") + (signs[rest] ?? rest.toUpperCase()));
}

function showKeys() {
  const rows = actions.map(({ keys, does }) => element("li", {}, keycap(keys), does));
  const mouse = remark("On the timeline: drag an interaction, its ends or a step boundary; Shift-drag marks a range; Ctrl-wheel zooms.");
  return ask("Keys", [element("ul", { className: "plain keys" }, ...rows), mouse], "Close");
}

function showButtons() {
  const groups = { verdict: $("#verdicts") };
  for (const { place, button, keys, does, run } of actions.filter((action) => action.button)) {
    groups[place] ??= $("#tools").appendChild(element("span", { className: "group" }, element("h3", {}, place)));
    const className = button === "Approve" ? "primary" : "";
    groups[place].append(element("button", { title: does, onclick: run, className, name: button }, button, keycap(keys)));
  }
  const finish = (text, key, keep) => element("button", { onclick: () => outlining.drawing.end(keep) }, text, keycap([key]));
  $("#tools").append(element("span", { className: "group pen" }, element("b", { id: "pen" }), finish("Save", "Enter", true), finish("Cancel", "Escape", false)));
}

const timeLink = (record) => element("a", { href: `#t=${player.data.times[record]}` }, player.moment(record));

function showSurgery() {
  const { status, technique, verdicts: log, notes, edits, undone } = player.data;
  $("#status").dataset.status = status;
  $("#status").textContent = status[0].toUpperCase() + status.slice(1);
  $("#technique").textContent = technique ?? "Not determined";
  [$("[name=Undo]").disabled, $("[name=Redo]").disabled] = [!edits, !undone];
  const verbs = { submit: "Handed over", "send back": "Sent back", approve: "Approved" };
  const comments = log.slice(-3).map(({ action, by, comment }) =>
    element("li", {}, element("b", {}, verbs[action]), by && ` by ${by}`, comment && `: ${comment}`));
  fillList($("#comments"), comments, "");
  fillList($("#notes"), notes.map(({ record, text }) => element("li", {}, timeLink(record), ` ${text}`)), "None");
  for (const part of document.querySelectorAll(".comments")) part.hidden = !log.length;
  // A doubt that was just corrected has left the list, and the next one has taken its place.
  doubt = Math.max(doubt - 1, -1);
}

function showPlace() {
  const { record, data } = player;
  const [range, { selected }, { drawing }] = [marking.range(record), marking, outlining];
  timeline.showRange(range);
  for (const old of document.querySelectorAll(".selected")) old.classList.remove("selected");
  for (const one of document.querySelectorAll(`[data-interaction="${selected?.number}"]`)) one.classList.add("selected");
  const top = Math.max(0, doubt - 1);
  const doubts = data.doubts.slice(top, top + 4).map(([confidence, at, about]) =>
    element("li", { className: at === record ? "selected" : "" }, timeLink(at), element("span", { className: "muted" }, ` ${Math.round(confidence * 100)} % `), about));
  fillList($("#doubts"), doubts, "Nothing");

  document.body.classList.toggle("drawing", Boolean(drawing));
  for (const part of document.querySelectorAll("header, .controls :is(button, select)")) part.inert = Boolean(drawing);
  $("#pen").textContent = drawing ? `Click or drag around the ${drawing.label}. Backspace takes a point back.` : "";
  const outlines = { true: "This frame's outlines are confirmed.", false: "Redrawn: press C when all outlines of this frame are right." };
  $("#hint").textContent = [
    range && `Range: ${marking.stretch(range)}.`,
    selected && `Selected: ${data.objects[selected.subject].label}, ${data.predicates[selected.predicate].label}, ${marking.stretch([selected.first, selected.last])}.`,
    outlines[data.redrawn[record]],
  ].filter(Boolean).join(" ") || `Underlined bars are a person's. Steps: ${data.sources.Steps.toLowerCase()}. Interactions: ${data.sources.Interactions.toLowerCase()}.`;
}

async function showFootage() {
  const { state, share, reason } = await (await fetch("footage")).json();
  let problem = reason && `No video: ${reason}`;
  if (state === "copying") {
    problem = `Making a copy that the browser can play: ${Math.round(share * 100)} %`;
    setTimeout(showFootage, 1000);
  } else if (state === "stills") {
    await player.open({ stills: player.data.frames.map((frame) => `stills/${frame}`) });
  } else if (state === "video" && !(await player.open({ urls: ["video"] }))) {
    problem = "This browser cannot play H.264 video.";
  }
  Object.assign($("#no-video"), { hidden: !problem, textContent: problem });
}

showButtons();
listenForKeys(actions);
timeline.onGrab = (event, record) => marking.grab(event, record, later);
$("#doing").onclick = ({ target }) => marking.select(player.interactions[target.closest("li")?.dataset.interaction]);
for (const part of [$("#timeline"), $("#doing")]) part.addEventListener("pointerdown", () => clicks++, { capture: true });
player.addEventListener("data", showSurgery);
player.addEventListener("record", showPlace);
for (const part of [marking, outlining]) part.addEventListener("change", showPlace);
marking.addEventListener("change", () => timeline.reveal($(".bar.selected")));
// A server that was stopped and started again breaks the video's connection.
player.footage.video.addEventListener("error", () => player.footage.ready && player.addEventListener("data", showFootage, { once: true }));
showSurgery();
followTimeLinks(player);
showFootage();
