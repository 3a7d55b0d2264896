// Training curves, picked out by run and by metric.

const { metrics, trainings } = dataIn("#curves-data");
const CURVE_COLOURS = ["#0b6e99", "#d9590f", "#2b8a3e", "#9c36b5", "#b08800", "#d6336c", "#495057", "#15aabf"];
const DASHES = ["solid", "dash", "dot", "dashdot"];
const TICKED_AT_FIRST = 6;

// Fills `panel` with a tick box for each of these trainings, and a chart each of a loss and a score.
function showCurves(panel, shown) {
  findAll(".js-plotly-plot", panel).forEach((chart) => Plotly.purge(chart));
  panel.replaceChildren();
  if (!shown.length) return;
  const lines = [...new Set(shown.map(({ line }) => line))];
  const runs = shown.map((training, number) => {
    const seed = shown.slice(0, number).filter(({ line }) => line === training.line).length;
    const place = lines.indexOf(training.line);
    const style = { color: CURVE_COLOURS[place % CURVE_COLOURS.length], dash: DASHES[seed % DASHES.length] };
    const checked = shown.length <= TICKED_AT_FIRST || (seed === 0 && place < TICKED_AT_FIRST);
    const box = element("input", { type: "checkbox", checked, autocomplete: "off", onchange: drawAll });
    const sample = element("i", { className: style.dash });
    sample.style.color = style.color;
    return { ...training, style, box, label: element("label", {}, box, sample, training.name) };
  });
  const known = metrics.filter(([name]) => shown.some(({ curves }) => name in curves));
  const charts = known.slice(0, 2).map(([first]) => {
    const options = known.map(([name, title]) => new Option(title, name, name === first, name === first));
    const select = element("select", { ariaLabel: "Metric", autocomplete: "off", onchange: drawAll }, ...options);
    return { select, chart: element("div", { className: "chart" }), note: element("figcaption") };
  });

  function drawAll() {
    const ticked = runs.filter(({ box }) => box.checked);
    for (const { select, chart, note } of charts) {
      const [metric, title, meaning] = known[select.selectedIndex];
      const drawn = ticked.filter(({ curves }) => metric in curves);
      const without = ticked.filter((run) => !drawn.includes(run)).map(({ name }) => name);
      note.textContent = meaning + (without.length ? ` It was not logged for ${without.join("; ")}.` : "");
      const traces = drawn.map(({ name, curves, style }) => ({
        ...curves[metric],
        name: asText(name),
        line: style,
        mode: curves[metric].x.length > 20 ? "lines" : "lines+markers",
        hovertemplate: "%{fullData.name}<br>%{y} at step %{x}<extra></extra>",
      }));
      const values = traces.flatMap(({ y }) => y);
      const least = values.reduce((a, b) => Math.min(a, b), Infinity);
      const isScore = /^validation_(?!.*loss)/.test(metric);
      const isSteep = !isScore && least > 0 && values.some((value) => value > 20 * least);
      drawChart(chart, traces, {
        xaxis: { title: { text: "Training step" } },
        yaxis: { title: { text: asText(title) }, type: isSteep ? "log" : "linear", dtick: isSteep ? 1 : null },
      });
    }
  }

  function tickAll(title, checked) {
    const onclick = () => {
      runs.forEach(({ box }) => (box.checked = checked));
      drawAll();
    };
    return element("button", { type: "button", onclick }, title);
  }

  const shortcuts = runs.length > 2 ? [element("span", {}, tickAll("All", true), " ", tickAll("None", false))] : [];
  panel.append(
    element("div", { className: "runs" }, ...shortcuts, ...runs.map(({ label }) => label)),
    ...charts.map(({ select, chart, note }) => element("figure", {}, select, chart, note)),
  );
  drawAll();
}

if (trainings.length) showCurves(find("#training .curves"), trainings);
