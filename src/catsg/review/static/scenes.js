// Each record's outlines, nodes and contacts, unpacked from the blocks of playback.py.

class Scenes {
  #blocks = new Map();

  // `load` gives a Response with the packed bytes of a block.
  constructor(data, load) {
    Object.assign(this, { data, load });
  }

  forget() {
    this.#blocks.clear();
  }

  async at(record) {
    const block = Math.floor(record / this.data.block);
    if (!this.#blocks.has(block)) {
      if (this.#blocks.size >= 24) this.#blocks.delete(this.#blocks.keys().next().value);
      const scenes = this.#unpack(block);
      scenes.catch(() => this.#blocks.delete(block));
      this.#blocks.set(block, scenes);
    }
    return (await this.#blocks.get(block))[record % this.data.block];
  }

  async #unpack(block) {
    const packed = (await this.load(block)).body.pipeThrough(new DecompressionStream("deflate"));
    const bytes = new Uint8Array(await new Response(packed).arrayBuffer());
    const numbers = new Uint16Array(bytes.length / 2);
    for (let i = 0; i < numbers.length; i++) numbers[i] = bytes[i] | (bytes[numbers.length + i] << 8);

    let read = 0;
    const take = (count) => numbers.subarray(read, (read += count));
    const sum = (counts) => counts.reduce((total, count) => total + count, 0);
    const [records] = take(1);
    const ringCounts = take(records);
    const [owners, lengths] = [take(sum(ringCounts)), take(sum(ringCounts))];
    const [height, width] = this.data.grid;
    const [xs, ys] = [width, height].map((side) => walk(take(sum(lengths)), side));
    const nodeCounts = take(records);
    const [ids, nodeXs, nodeYs] = [0, 1, 2].map(() => take(sum(nodeCounts)));
    const contactCounts = take(records);
    const [ones, others] = [take(sum(contactCounts)), take(sum(contactCounts))];

    let [ring, point, node, contact] = [0, 0, 0, 0];
    const place = (step) => (step ? (step - 1) / this.data.positionSteps : NaN);
    return Array.from({ length: records }, (_, record) => {
      const scene = { nodes: new Map(), contacts: [] };
      for (let n = nodeCounts[record]; n--; node++) {
        const [id, x, y] = [ids[node], place(nodeXs[node]), place(nodeYs[node])];
        scene.nodes.set(id, { id, x, y, rings: [] });
      }
      for (let n = ringCounts[record]; n--; point += lengths[ring++]) {
        const end = point + lengths[ring];
        scene.nodes.get(owners[ring])?.rings.push([xs.subarray(point, end), ys.subarray(point, end)]);
      }
      for (let n = contactCounts[record]; n--; contact++) scene.contacts.push([ones[contact], others[contact]]);
      return scene;
    });
  }
}

// Steps, with their sign in the lowest bit, to fractions of the picture.
function walk(moves, side) {
  const places = new Float32Array(moves.length);
  for (let i = 0, at = 0; i < moves.length; i++) {
    at += (moves[i] >> 1) ^ -(moves[i] & 1);
    places[i] = (at + 0.5) / side;
  }
  return places;
}
