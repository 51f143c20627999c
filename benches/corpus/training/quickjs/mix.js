function* numbers(state) {
  for (;;) yield (state = (state * 48271) % 2147483647);
}
const source = numbers(11);
const draw = (bound) => source.next().value % bound;

function editDistance(a, b) {
  let row = Array.from({ length: b.length + 1 }, (_, i) => i);
  for (let i = 0; i < a.length; i++) {
    const next = [i + 1];
    for (let j = 0; j < b.length; j++) next.push(Math.min(row[j] + (a[i] === b[j] ? 0 : 1), row[j + 1] + 1, next[j] + 1));
    row = next;
  }
  return row.at(-1);
}
const word = (length) => String.fromCharCode(...Array.from({ length }, () => 97 + draw(6)));
let distance = 0;
for (let i = 0; i < 300; i++) distance += editDistance(word(40), word(45));

const bodies = Array.from({ length: 40 }, () => ({ x: draw(100), y: draw(100), dx: 0, dy: 0 }));
for (let step = 0; step < 200; step++) {
  for (const a of bodies) {
    for (const b of bodies) {
      const pull = 1 / (1 + (a.x - b.x) ** 2 + (a.y - b.y) ** 2);
      a.dx += (b.x - a.x) * pull;
      a.dy += (b.y - a.y) * pull;
    }
  }
  bodies.forEach((body) => { body.x += body.dx / 50; body.y += body.dy / 50; });
}

const index = {};
for (let i = 0; i < 40000; i++) (index[word(5).split("").sort().join("")] ??= []).push(i);
const largest = Object.entries(index).map(([key, list]) => `${list.length}`.padStart(5) + key).sort().pop();
[distance, bodies[0].x.toFixed(3), largest.replace(/\s+/g, "")].join("\n");
