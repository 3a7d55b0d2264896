// Line charts, drawn by Plotly, which the page carries packed.

let plotly = null;

async function unpackPlotly() {
  const packed = Uint8Array.from(atob(find("#plotly").textContent), (letter) => letter.charCodeAt(0));
  const unpacked = new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"));
  document.head.append(element("script", { textContent: await new Response(unpacked).text() }));
}

// Plotly reads tags in its labels.
const asText = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

async function drawChart(chart, lines, { xaxis, yaxis, shapes = [] }) {
  await (plotly ??= unpackPlotly());
  if (!chart.offsetWidth) return; // it was closed meanwhile
  const axis = { automargin: true, gridcolor: "#e8ebef", zeroline: false, fixedrange: true };
  const layout = {
    xaxis: { ...axis, ...xaxis },
    yaxis: { ...axis, ...yaxis },
    shapes,
    margin: { l: 8, r: 12, t: 8, b: 8 },
    minreducedheight: 30, // or a low chart has no room for its labels
    font: { family: getComputedStyle(chart).fontFamily, size: 12, color: "#55606e" },
    paper_bgcolor: "transparent",
    plot_bgcolor: "transparent",
    hovermode: "closest",
    showlegend: false,
  };
  await Plotly.react(chart, lines, layout, { displayModeBar: false, responsive: true });
}
