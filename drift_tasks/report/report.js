const figures = JSON.parse(document.getElementById("figures").textContent);
const waiting = new Set(document.querySelectorAll(".chart"));

function draw(chart) {
  if (!waiting.delete(chart)) return;
  const { data, layout } = figures[chart.dataset.figure];
  Plotly.newPlot(chart, data, layout, { displayModeBar: false, responsive: true }).then(() =>
    chart.on("plotly_click", ({ points: [point] }) => {
      if (point.data.name === "Drift") reveal(`${chart.closest(".stream").id}d${point.text}`);
    }),
  );
}

function reveal(id) {
  const target = id ? document.getElementById(id) : null;
  if (!target?.closest(".stream")) return;
  target.open = target.closest(".stream").open = true;
  target.scrollIntoView();
}

// The first chart is drawn at once, and the others as they come near, so that a long page opens quickly.
const nearby = new IntersectionObserver(
  (entries) => entries.forEach((entry) => entry.isIntersecting && draw(entry.target)),
  { rootMargin: "600px" },
);
waiting.forEach((chart) => nearby.observe(chart));
[...waiting].slice(0, 1).forEach(draw);

addEventListener("click", ({ target }) => reveal(target.closest("a")?.hash.slice(1)));
addEventListener("beforeprint", () => {
  document.querySelectorAll(".stream, .card").forEach((part) => (part.open = true));
  waiting.forEach(draw);
});
reveal(location.hash.slice(1));
