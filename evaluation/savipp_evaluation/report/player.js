// The player. Its controls and pictures are all drawn from `state`, so they cannot disagree.

const { fps, colours, rows, start, clips } = dataIn("#player-data");
const sides = findAll(".pane:has(select)");
const mistakes = clips
  .flatMap((clip, number) => clip.mistakes.map((mistake) => ({ ...mistake, clip: number })))
  .sort((a, b) => a.place - b.place);
const views = [...new Set(clips.flatMap((clip) => [...clip.rows, clip.truth]).flatMap((pane) => Object.keys(pane.layers)))];
const isForecast = views.includes("Forecast");
const lastFrame = clips[0].frames.length - 1;
const choices = [rows, clips.map(({ title }) => title), mistakes.length].join();
// The browser's history keeps the state, for Back. A page that was written anew starts afresh.
const state = history.state?.choices === choices ? history.state : { ...start, choices, view: views[0], boxes: true, mistake: null };
let timer = null;

function update(change) {
  Object.assign(state, change);
  history.replaceState(state, "");
  draw();
}

function shape(tag, attributes) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  Object.entries(attributes).forEach(([name, value]) => made.setAttribute(name, value));
  return made;
}

function boxShapes(boxes) {
  return boxes.flatMap((box, number) => {
    const [top, left, bottom, right] = box.map((side) => 1000 * side);
    const stroke = `rgb(${colours[number % colours.length]})`;
    return bottom > top && right > left ? [shape("rect", { x: left, y: top, width: right - left, height: bottom - top, stroke })] : [];
  });
}

function outlineShapes(parts, kind) {
  const d = parts.map((corners) => `M${corners.join(" ")}Z`).join("");
  return d ? [shape("path", { d, class: "edge" }), shape("path", { d, class: kind })] : [];
}

// Puts an object's name above its outline, or below where there is no room.
function drawName(tag, text, parts) {
  const corners = parts.flat();
  tag.hidden = !corners.length;
  const [xs, ys] = [0, 1].map((axis) => corners.map((corner) => corner[axis] / 10));
  const [middle, top, bottom] = [(Math.min(...xs) + Math.max(...xs)) / 2, Math.min(...ys), Math.max(...ys)];
  tag.textContent = text;
  tag.style.left = `${middle}%`;
  tag.style.top = `${top > 20 ? top : Math.min(bottom, 80)}%`;
  tag.style.translate = `${-middle}% ${top > 20 ? "calc(-100% - 4px)" : "4px"}`;
}

function drawPane(place, pane, row) {
  const { frame, view } = state;
  const mistake = mistakes[state.mistake];
  const layer = pane.layers[view]?.[frame];
  find(".frame", place).src = clips[state.clip].frames[frame];
  Object.assign(find(".layer", place), { hidden: !layer }, layer && { src: layer });
  find(".screen", place).classList.toggle("dimmed", view === "Depth");
  const missing = layer ? "" : (pane.missing[view] ?? "");
  Object.assign(find(".missing", place), { hidden: !missing, textContent: missing });
  const isCulprit = mistake?.row === row;
  const [truth, predicted] = [mistake?.true[frame] ?? [], isCulprit ? mistake.predicted[frame] : []];
  const boxes = pane.boxes && state.boxes && !mistake ? boxShapes(pane.boxes[frame]) : [];
  find("svg", place).replaceChildren(...boxes, ...outlineShapes(truth, "true"), ...outlineShapes(predicted, "predicted"));
  drawName(find(".name", place), mistake?.name, truth.length ? truth : predicted);
  const caption = pane.captions[frame] ?? pane.captions[0];
  find(".caption", place).value = isCulprit ? `This object: ${mistake.metric} ${mistake.score.toFixed(1)}` : caption;
}

function drawObject(mistake) {
  const { name, track, row, metric, better, score, reason, scores, reasons } = mistake;
  const meaning = findAll("#reasons dt").find((term) => term.textContent === reason).nextElementSibling;
  find("#verdict").replaceChildren(
    element("b", { title: `Track ${track}` }, `${name}: ${reason}.`),
    ` ${meaning.textContent} ${rows[row]} scores a mean ${metric} of ${score.toFixed(1)} on it (${better} is better).`,
  );
  const now = scores[state.frame];
  const said = now === null ? "not scored" : [`${metric} ${now.toFixed(1)}`, reasons[state.frame]].filter(Boolean).join(", ");
  find("#moment").replaceChildren(
    `The chart has each frame's score. Frame ${state.frame}: ${said}.`,
    element("span", { className: "sample true" }, "true outline"),
    element("span", { className: "sample predicted" }, "predicted"),
  );
  const line = { y: scores, text: reasons, mode: "lines+markers", cliponaxis: false, line: { color: "#0b6e99" } };
  drawChart(find("#object .chart"), [{ ...line, hovertemplate: "Frame %{x}: %{y} %{text}<extra></extra>" }], {
    xaxis: { range: [-0.3, lastFrame + 0.3], dtick: Math.ceil(lastFrame / 10) },
    yaxis: { range: [-6, 106], dtick: 50 },
    shapes: [{ type: "line", x0: state.frame, x1: state.frame, yref: "paper", y0: 0, y1: 1, line: { color: "#d9590f", width: 2 } }],
  });
}

function listWorst(side) {
  const buttons = mistakes.flatMap(({ row, name, metric, score, reason, clip, frame }, number) => {
    function onclick() {
      pause();
      update({ clip, frame, mistake: number, view: views[0] });
      find("#player").scrollIntoView();
    }
    const text = [element("b", {}, name), `${metric} ${score.toFixed(1)}`, element("span", { className: "tag" }, reason)];
    text.push(element("small", {}, clips[clip].place));
    const ariaPressed = number === state.mistake;
    return row === state[side] ? [element("button", { type: "button", onclick, ariaPressed }, ...text)] : [];
  });
  find(`#worst [data-side=${side}]`)?.replaceChildren(element("h4", {}, rows[state[side]]), ...buttons);
}

function drawFrame() {
  const clip = clips[state.clip];
  find("#time").value = state.frame;
  find("#position").value = isForecast ? `${state.frame} ahead` : `Frame ${state.frame}`;
  sides.forEach((side) => drawPane(side, clip.rows[state[side.id]], state[side.id]));
  drawPane(find("#truth"), clip.truth, "truth");
  find("#object").hidden = state.mistake === null;
  if (state.mistake !== null) drawObject(mistakes[state.mistake]);
}

function draw() {
  find("#clip").selectedIndex = state.clip;
  findAll("#views input").forEach((input) => (input.checked = input.value === state.view));
  findAll("#boxes").forEach((box) => Object.assign(box, { checked: state.boxes, disabled: state.mistake !== null }));
  findAll(".legend").forEach((legend) => (legend.hidden = !legend.dataset.view.includes(state.view)));
  findAll("[data-view=Masks]").forEach((legend) => (legend.hidden ||= state.mistake !== null));
  for (const side of sides) {
    find("select", side).selectedIndex = state[side.id];
    listWorst(side.id);
  }
  drawFrame();
}

function pause() {
  timer = clearInterval(timer);
  find("#play").textContent = "Play";
}

// Plays to the end of the clip, and stops there.
function play() {
  const show = (frame) => {
    state.frame = frame;
    drawFrame();
    if (frame === lastFrame) pause();
  };
  find("#play").textContent = "Pause";
  timer = setInterval(() => show(state.frame + 1), 1000 / fps);
  if (state.frame === lastFrame) show(0);
}

find("#clip").append(...clips.map(({ title }) => new Option(title)));
find("#clip").onchange = ({ target }) => update({ clip: target.selectedIndex, mistake: null });
for (const view of isForecast ? views : [...views, "Video"]) {
  const input = element("input", { type: "radio", name: "view", value: view, onchange: () => update({ view }) });
  find("#views").append(element("label", {}, input, view));
}
findAll("#boxes").forEach((box) => (box.onchange = () => update({ boxes: box.checked })));
for (const side of sides) {
  find("select", side).append(...rows.map((name) => new Option(name)));
  find("select", side).onchange = ({ target }) => {
    const leavesCulprit = mistakes[state.mistake]?.row === state[side.id];
    update({ [side.id]: target.selectedIndex, mistake: leavesCulprit ? null : state.mistake });
  };
}
Object.assign(find("#time"), {
  max: lastFrame,
  oninput({ target }) {
    pause();
    state.frame = target.valueAsNumber;
    drawFrame();
  },
  onchange: () => update({}),
});
find("#play").onclick = () => (timer ? pause() : play());
find("#dismiss").onclick = () => update({ mistake: null });
// Following a link within the page makes a new entry in the history, which has no state.
addEventListener("hashchange", () => update({}));
draw();
