const { fps, colours, rows, rival, clips } = JSON.parse(document.getElementById("clips").textContent);
const [chooser, play, time, position, switches, truth] =
  ["clip", "play", "time", "position", "switches", "truth"].map((id) => document.getElementById(id));
const sides = ["left", "right"].map((id) => document.getElementById(id));
const images = new Map();
let timer = null;
let singledOut = null; // the number of the object that was jumped to

function image(url) {
  if (!images.has(url)) images.set(url, Object.assign(new Image(), { onload: draw, src: url }));
  return images.get(url);
}

function addSwitch(name, checked) {
  const label = document.createElement("label");
  const box = Object.assign(document.createElement("input"), { type: "checkbox", checked, onchange: draw });
  label.append(box, ` ${name}`);
  switches.append(label);
  return box;
}

const panes = clips.flatMap((clip) => [...clip.rows, clip.truth]);
const layerNames = new Set(panes.flatMap((pane) => pane.layers.map(([name]) => name)));
const shown = new Map([...layerNames].map((name, i) => [name, addSwitch(name, i === 0)]));
if (clips[0].truth.boxes) {
  shown.set("boxes", addSwitch("Predicted boxes", true));
  shown.set("true boxes", addSwitch("True boxes (dashed)", true));
}

function drawBoxes(pen, boxes, dashes) {
  const { width, height } = pen.canvas;
  pen.setLineDash(dashes);
  boxes.forEach(([top, left, bottom, right], k) => {
    if (bottom <= top) return;
    pen.globalAlpha = singledOut === null || singledOut === k ? 1 : 0.3;
    pen.lineWidth = singledOut === k ? 5 : 2;
    pen.strokeStyle = `rgb(${colours[k % colours.length]})`;
    pen.strokeRect(left * width, top * height, (right - left) * width, (bottom - top) * height);
  });
}

function drawPane(element, clip, pane, t) {
  const layers = pane.layers.filter(([name]) => shown.get(name).checked);
  const pictures = [clip.frames[t], ...layers.map(([, urls]) => urls[t])].map(image);
  if (!pictures.every((picture) => picture.naturalWidth)) return; // each calls back when it has loaded
  const canvas = element.querySelector("canvas");
  const pen = canvas.getContext("2d");
  canvas.height = Math.round((canvas.width * pictures[0].naturalHeight) / pictures[0].naturalWidth);
  pen.imageSmoothingEnabled = pictures[0].naturalWidth > canvas.width / 2;
  for (const picture of pictures) pen.drawImage(picture, 0, 0, canvas.width, canvas.height);
  if (clip.truth.boxes && shown.get("true boxes").checked) drawBoxes(pen, clip.truth.boxes[t], [6, 4]);
  if (pane !== clip.truth && pane.boxes && shown.get("boxes").checked) drawBoxes(pen, pane.boxes[t], []);
}

function draw() {
  const clip = clips[chooser.selectedIndex];
  time.max = clip.frames.length - 1;
  const t = Number(time.value);
  position.value = `frame ${t} of ${time.max}`;
  for (const side of sides) {
    const pane = clip.rows[side.querySelector("select").selectedIndex];
    side.querySelector("output").value = pane.score;
    drawPane(side, clip, pane, t);
  }
  drawPane(truth, clip, clip.truth, t);
}

function listMistakes(side) {
  const row = side.querySelector("select").selectedIndex;
  const mistakes = clips
    .flatMap((clip, index) => clip.mistakes.map((mistake) => ({ ...mistake, index })))
    .filter((mistake) => mistake.row === row)
    .sort((a, b) => a.place - b.place);
  const buttons = mistakes.map(({ index, frame, number, label }) =>
    Object.assign(document.createElement("button"), {
      type: "button",
      textContent: label,
      onclick() {
        [chooser.selectedIndex, time.value, singledOut] = [index, frame, number];
        draw();
      },
    }),
  );
  side.querySelector(".worst").replaceChildren(buttons.length ? "Worst objects:" : "", ...buttons);
}

function advance() {
  time.value = (Number(time.value) + 1) % (Number(time.max) + 1);
  draw();
}

chooser.append(...clips.map((clip) => new Option(clip.title)));
sides.forEach((side, i) => {
  const select = side.querySelector("select");
  select.append(...rows.map((name) => new Option(name)));
  select.selectedIndex = i === 0 ? 0 : rival;
  select.onchange = () => {
    listMistakes(side);
    draw();
  };
  listMistakes(side);
});
time.oninput = draw;
chooser.onchange = () => {
  singledOut = null;
  draw();
};
play.onclick = () => {
  timer = timer ? clearInterval(timer) : setInterval(advance, 1000 / fps);
  play.textContent = timer ? "Pause" : "Play";
};
draw();
