// Starts the report's player.

const { source, view, ...surgery } = embedded("surgery");
const blocks = embedded("scenes");
const loadBlock = (block) => {
  const text = atob(blocks[block]);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new Response(bytes);
};
const player = new Player($("main"), surgery, loadBlock, view);
listenForKeys(connectControls(player, new Timeline($("#timeline"), player)));
followTimeLinks(player);

async function show(footage) {
  const opened = await player.open(footage);
  $("#no-video").hidden = opened || Boolean(footage.stills);
}

$("#choose-video").onchange = ({ target }) => {
  if (target.files.length) show({ urls: [URL.createObjectURL(target.files[0])], start: source.start });
};
show(source);
