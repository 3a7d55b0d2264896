const { fps, colours, clips } = JSON.parse(document.getElementById("clips").textContent);
const [chooser, canvas, play, time, position, switches] =
  ["clip", "screen", "play", "time", "position", "switches"].map((id) => document.getElementById(id));
const pen = canvas.getContext("2d");
let timer = null;

function film(url) {
  return Object.assign(new Image(), { onload: draw, src: url });
}

function addSwitch(name, checked) {
  const label = document.createElement("label");
  const box = Object.assign(document.createElement("input"), { type: "checkbox", checked, onchange: draw });
  label.append(box, ` ${name}`);
  switches.append(label);
  return box;
}

for (const clip of clips) {
  chooser.append(new Option(clip.title));
  clip.frames = film(clip.frames);
  clip.layers = clip.layers.map(([name, url]) => [name, film(url)]);
}
const shown = new Map([
  ...clips[0].layers.map(([name], i) => [name, addSwitch(name, i === 0)]),
  ...clips[0].boxes.map(([name], i) => [name, addSwitch(i === 0 ? `${name} (dashed)` : name, true)]),
]);

function draw() {
  const clip = clips[chooser.selectedIndex];
  const { naturalWidth: width, naturalHeight: filmHeight } = clip.frames;
  if (!width) return;
  const height = filmHeight / clip.length;
  time.max = clip.length - 1;
  const t = Number(time.value);
  position.value = `frame ${t} of ${time.max}`;
  canvas.height = Math.round((canvas.width * height) / width);
  pen.imageSmoothingEnabled = false;
  const layers = clip.layers.filter(([name]) => shown.get(name).checked).map(([, image]) => image);
  for (const image of [clip.frames, ...layers]) {
    pen.drawImage(image, 0, t * height, width, height, 0, 0, canvas.width, canvas.height);
  }
  pen.lineWidth = 2;
  clip.boxes.forEach(([name, boxes], kind) => {
    if (!shown.get(name).checked) return;
    pen.setLineDash(kind === 0 ? [6, 4] : []);
    boxes[t].forEach(([top, left, bottom, right], k) => {
      if (bottom <= top) return;
      pen.strokeStyle = `rgb(${colours[k % colours.length]})`;
      pen.strokeRect(left * canvas.width, top * canvas.height, (right - left) * canvas.width, (bottom - top) * canvas.height);
    });
  });
}

function advance() {
  time.value = (Number(time.value) + 1) % (Number(time.max) + 1);
  draw();
}

chooser.onchange = time.oninput = draw;
play.onclick = () => {
  timer = timer ? clearInterval(timer) : setInterval(advance, 1000 / fps);
  play.textContent = timer ? "Pause" : "Play";
};
