const figures = JSON.parse(document.getElementById("figures").textContent);
const charts = [...document.querySelectorAll(".chart")];
const waiting = new Set(charts);
const PRINT_WIDTH = 660;

function draw(chart) {
  if (!waiting.delete(chart)) return;
  const { data, layout } = figures[chart.dataset.figure];
  Plotly.newPlot(chart, data, layout, { displayModeBar: false, responsive: true }).then(() =>
    chart.on("plotly_click", ({ points: [point] }) => {
      const id = `${chart.closest(".stream")?.id}d${point.text}`;
      if (unfold(id)) location.hash = id;
    }),
  );
}

// Scrolling is left to the browser, which then knows where Back returns to.
function unfold(id) {
  const target = id ? document.getElementById(id) : null;
  for (let part = target; (part = part?.closest("details")); part = part.parentElement) part.open = true;
  return target;
}

// The first chart is drawn at once, and the others as they come near, so that a long page opens quickly.
const nearby = new IntersectionObserver(
  (entries) => entries.forEach((entry) => entry.isIntersecting && draw(entry.target)),
  { rootMargin: "600px" },
);
charts.forEach((chart) => nearby.observe(chart));
charts.slice(0, 1).forEach(draw);

addEventListener("click", ({ target }) => unfold(target.closest("a")?.hash.slice(1)));
addEventListener("hashchange", () => unfold(location.hash.slice(1)));
unfold(location.hash.slice(1))?.scrollIntoView();

// No script runs once the paper's width is known. So charts are drawn for A4, and scale to any other.
let folded = [];
addEventListener("beforeprint", () => {
  folded = [...document.querySelectorAll("details:not([open])")];
  folded.forEach((part) => (part.open = true));
  for (const chart of charts) {
    const height = parseInt(chart.style.height);
    draw(chart);
    Plotly.relayout(chart, { width: PRINT_WIDTH, height });
    chart.querySelectorAll(".main-svg").forEach((svg) => svg.setAttribute("viewBox", `0 0 ${PRINT_WIDTH} ${height}`));
  }
});
addEventListener("afterprint", () => {
  for (const chart of charts) {
    chart.querySelectorAll(".main-svg").forEach((svg) => svg.removeAttribute("viewBox"));
    Plotly.relayout(chart, { width: null, autosize: true });
  }
  folded.forEach((part) => (part.open = false));
});
