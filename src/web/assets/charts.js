// Draws `data-points` ("TIME:VALUE ...") as a chart, and `data-spark` ("VALUE ...") as a sparkline.

const margin = { top: 18, right: 4, bottom: 20, left: 42 };
/** The time that the pointer or the arrow keys have chosen, in all charts alike. */
let cursor = null;

function shape(name, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  element.append(...children);
  return element;
}

/** A line and the area below it, for each run of [x, y] without a gap. */
function curves(places, floor) {
  const runs = [[]];
  for (const place of places) place ? runs.at(-1).push(place) : runs.push([]);
  return runs.filter((run) => run.length).flatMap((run) => {
    const line = `M${run.map(([x, y]) => `${x.toFixed(1)} ${y.toFixed(1)}`).join("L")}h0`;
    return [
      shape("path", { class: "area", d: `${line}V${floor}H${run[0][0]}Z` }),
      shape("path", { class: "line", d: line }),
    ];
  });
}

function drawSparkline(element) {
  const values = element.dataset.spark.split(" ").map(Number);
  if (values.length < 2) values.push(values[0]);
  // One job more is no peak.
  const top = Math.max(...values, values.every(Number.isInteger) ? 5 : 0);
  const places = values.map((value, index) => [(100 * index) / (values.length - 1), 19 - (17 * value) / top]);
  const frame = { viewBox: "0 0 100 20", preserveAspectRatio: "none", "aria-hidden": true };
  element.replaceChildren(shape("svg", frame, ...curves(places, 20)));
}

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const timeUnits = [[86400, "d"], [3600, "h"], [60, "m"], [1, "s"], [0.001, "ms"]];
const unitFor = (seconds) => timeUnits.find(([length]) => seconds >= length) ?? timeUnits.at(-1);

function formatSeconds(seconds, [length, name] = unitFor(seconds)) {
  return seconds ? Number((seconds / length).toPrecision(3)) + name : "0";
}

/** The least round number that is not below `value`. Its half is round too. */
function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return [1, 2, 3, 4, 6, 8, 10].find((step) => step * power >= value) * power;
}

function clock(time, span) {
  const parts = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
  if (span < 1800) parts.second = "2-digit";
  if (span > 86400) parts.weekday = "short";
  return new Date(time * 1000).toLocaleString(undefined, parts);
}

function pointsOf(plot) {
  return plot.dataset.points.split(" ").filter(Boolean).map((pair) => {
    const [time, value] = pair.split(":");
    return { time: Number(time), value: value === "" ? null : Number(value) };
  });
}

function scalesOf(plot, points) {
  const isRate = "rate" in plot.dataset;
  const greatest = Math.max(0, ...points.map((point) => point.value)) || 1;
  const unit = unitFor(greatest);
  const top = isRate ? roundUp(greatest) : roundUp(greatest / unit[0]) * unit[0];
  const end = points.at(-1)?.time ?? Date.now() / 1000;
  const span = Math.max(end - (points[0]?.time ?? end), 30);
  const width = plot.clientWidth - margin.left - margin.right;
  const height = plot.clientHeight - margin.top - margin.bottom;
  return {
    top, end, span,
    x: (time) => margin.left + width * (1 - (end - time) / span),
    y: (value) => margin.top + height * (1 - value / top),
    timeAt: (x) => end - span * (1 - (x - margin.left) / width),
    tick: (value) => (isRate ? compact.format(value) : formatSeconds(value, unit)),
    reading: (value) => (isRate ? `${compact.format(value)}/s` : formatSeconds(value)),
  };
}

function axes({ top, end, span, x, y, tick }) {
  const levels = [0, top / 2, top].flatMap((value) => [
    shape("path", { class: "grid", d: `M${margin.left} ${Math.round(y(value)) + 0.5}H${x(end)}` }),
    shape("text", { x: margin.left - 8, y: y(value) + 4, "text-anchor": "end" }, tick(value)),
  ]);
  const times = ["start", "middle", "end"].map((anchor, index) => {
    const time = end - span + (index * span) / 2;
    return shape("text", { x: x(time), y: y(0) + 16, "text-anchor": anchor }, clock(time, span));
  });
  return [...levels, ...times];
}

function nearest(points, time) {
  const distances = points.map((point) => Math.abs(point.time - time));
  return distances.indexOf(Math.min(...distances));
}

function marker({ time, value }, { x, y, end, span, reading }) {
  const anchor = time > end - span / 2 ? "end" : "start";
  const words = `${value === null ? "no data" : reading(value)} at ${clock(time, span)}`;
  return [
    shape("path", { class: "rule", d: `M${x(time)} ${margin.top - 4}V${y(0)}` }),
    shape("text", { class: "reading", x: x(time), y: margin.top - 8, "text-anchor": anchor }, words),
  ];
}

function drawChart(plot) {
  const points = pointsOf(plot);
  const scales = scalesOf(plot, points);
  const { x, y } = scales;
  const places = points.map(({ time, value }) => value !== null && [x(time), y(value)]);
  const parts = [...axes(scales), ...curves(places, y(0))];
  const chosen = nearest(points, cursor ?? scales.end);
  if (cursor !== null && chosen >= 0) parts.push(...marker(points[chosen], scales));
  if (places[chosen]) parts.push(shape("circle", { class: "dot", cx: places[chosen][0], cy: places[chosen][1], r: 4 }));
  plot.replaceChildren(shape("svg", { "aria-hidden": true }, ...parts));
}

function drawCharts() {
  document.querySelectorAll("[data-points]").forEach(drawChart);
}

function drawAll() {
  drawCharts();
  document.querySelectorAll("[data-spark]").forEach(drawSparkline);
}

function moveCursor(time) {
  if (time === cursor) return;
  cursor = time;
  drawCharts();
}

document.addEventListener("pointermove", ({ target, clientX }) => {
  const plot = target.closest?.("[data-points]");
  moveCursor(plot ? scalesOf(plot, pointsOf(plot)).timeAt(clientX - plot.getBoundingClientRect().left) : null);
});
document.addEventListener("keydown", ({ target, key }) => {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
  if (!step || !target.matches("[data-points]")) return;
  const points = pointsOf(target);
  const index = cursor === null ? points.length - 1 : nearest(points, cursor) + step;
  moveCursor(points[index]?.time ?? cursor);
});
document.addEventListener("focusout", () => moveCursor(null));
document.addEventListener("refreshed", drawAll);
addEventListener("resize", drawCharts);
drawAll();
