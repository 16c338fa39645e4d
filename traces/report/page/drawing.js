// Helpers that all figures share. Text from results and traces is only ever inserted as text nodes and attribute
// values.

const parseEmbeddedJson = (element) => JSON.parse(element.textContent);
const theme = parseEmbeddedJson(document.getElementById("theme"));
const WIDTH = 960;
const TEXT_COLOUR = "#1a1a1a";
const GREY = "#666";
const GRID = "#e4e4e4";
const FONT = "Helvetica, Arial, sans-serif";

const measuringContext = Object.assign(document.createElement("canvas").getContext("2d"), {font: `12px ${FONT}`});
const measureText = (text) => measuringContext.measureText(text).width;

function populateElement(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    typeof value === "function" ? element.addEventListener(name, value) : element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) {
    if (child) element.append(child);
  }
  return element;
}
const html = (tag, attributes = {}, ...children) => populateElement(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  populateElement(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// Styles are attributes, so that a saved figure needs no style sheet.
function drawFigure(height, ...children) {
  const font = {"font-family": FONT, "font-size": 12, fill: TEXT_COLOUR};
  return svg(
    "svg",
    {viewBox: `0 0 ${WIDTH} ${height}`, width: WIDTH, height, ...font},
    svg("rect", {width: WIDTH, height, fill: "#fff"}),
    children,
  );
}
const round = (value) => Math.round(value * 100) / 100;
// XML, and so a saved figure, cannot hold these characters.
const sanitizeText = (text) => text.replace(/[\x00-\x1f\p{Surrogate}\ufffe\uffff]/gu, " ");
const drawText = (x, y, text, anchor = "start", attributes = {}) =>
  svg("text", {x: round(x), y: round(y), "text-anchor": anchor, ...attributes}, sanitizeText(text));
const drawLine = (x1, y1, x2, y2, stroke = TEXT_COLOUR, attributes = {}) =>
  svg("line", {x1: round(x1), y1: round(y1), x2: round(x2), y2: round(y2), stroke, ...attributes});
const drawRectangle = (x, y, width, height, colour) =>
  svg("rect", {x: round(x), y: round(y), width: round(Math.max(0, width)), height: round(height), fill: colour});
const truncateText = (text, maxLength) => (text.length > maxLength ? text.slice(0, maxLength - 1) + "…" : text);
const findMax = (values) => values.reduce((a, b) => Math.max(a, b), -Infinity);

const formatNumber = (value, count = 4) => String(Number(value.toPrecision(count)));
const getTimeUnit = (time) =>
  [
    [1, "s"],
    [1e-3, "ms"],
    [1e-6, "µs"],
  ].find(([size]) => time >= size) ?? [1e-9, "ns"];
function formatSeconds(time, count = 4) {
  const [size, unit] = getTimeUnit(time);
  return time === 0 ? "0" : `${formatNumber(time / size, count)} ${unit}`;
}
function formatBytes(count) {
  const power = Math.min(5, Math.max(0, Math.floor(Math.log2(count) / 10)));
  return `${formatNumber(count / 1024 ** power)} ${["B", "KiB", "MiB", "GiB", "TiB", "PiB"][power]}`;
}
const formatPercent = (fraction) => `${(100 * fraction).toFixed(1)}%`;

function makeLinearTicks(low, high, count = 6) {
  const decade = 10 ** Math.floor(Math.log10((high - low) / count));
  const step = decade * [1, 2, 5, 10].find((factor) => (high - low) / (decade * factor) <= count * 1.4);
  const first = Math.ceil(low / step - 1e-9);
  return Array.from({length: Math.floor(high / step + 1e-9) - first + 1}, (_, index) => (first + index) * step);
}

// Returns a function that maps values to positions, with the axis's range and ticks as properties.
function makeScale(low, high, from, to) {
  if (!(high > low)) high = low > 0 ? low * 1.1 : 1;
  const getPosition = (value) => from + ((to - from) * (value - low)) / (high - low);
  return Object.assign(getPosition, {low, high, from, to, ticks: makeLinearTicks(low, high)});
}

function drawBottomAxis(x, top, bottom, title, format) {
  return [
    x.ticks.map((tick) => [
      drawLine(x(tick), top, x(tick), bottom, GRID),
      drawLine(x(tick), bottom, x(tick), bottom + 4),
      drawText(x(tick), bottom + 17, format(tick), "middle"),
    ]),
    drawLine(x.from, bottom, x.to, bottom),
    drawText((x.from + x.to) / 2, bottom + 34, title, "middle"),
  ];
}

// Each entry is [name, draw(x, y)]. Returns the elements and their total height.
function drawLegend(entries, left, top, right = WIDTH) {
  let [x, y] = [left, top];
  const elements = entries.map(([name, draw]) => {
    const text = truncateText(name, 28);
    const width = 34 + measureText(text);
    if (x + width > right && x > left) [x, y] = [left, y + 17];
    x += width;
    return [draw(x - width + 7, y + 7), drawText(x - width + 19, y + 11, text)];
  });
  return [elements, y + 17 - top];
}
const makeSwatch = (colour) => (x, y) => drawRectangle(x - 5, y - 5, 10, 10, colour);

const tooltip = document.body.appendChild(html("div", {id: "tip", hidden: ""}));
function showTooltip(event, text) {
  tooltip.hidden = !text;
  tooltip.textContent = text ?? "";
  tooltip.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - tooltip.offsetWidth - 20))}px`;
  tooltip.style.top = `${Math.min(event.clientY + 16, innerHeight - tooltip.offsetHeight - 4)}px`;
}
const withTooltip = (text, ...children) => svg(
  "g", {pointermove: (event) => showTooltip(event, text), pointerleave: (event) => showTooltip(event, null)}, children
);

function makeSaveButton(name, container) {
  const save = () => {
    const text = new XMLSerializer().serializeToString(container.querySelector("svg"));
    const href = URL.createObjectURL(new Blob([text], {type: "image/svg+xml"}));
    html("a", {href, download: `${name}.svg`}).click();
    setTimeout(() => URL.revokeObjectURL(href), 60000);
  };
  return html("button", {class: "save", click: save}, "Save SVG");
}

// Returns a drop-down list of [text, value] options, which is hidden if it has only one.
function makeDropdown(title, options, selected = 0) {
  const select = html(
    "select",
    {"aria-label": title},
    options.map(([text]) => html("option", {}, text)),
  );
  select.selectedIndex = selected;
  const element = html("label", options.length > 1 ? {} : {hidden: ""}, `${title} `, select);
  return Object.assign(element, {getValue: () => options[select.selectedIndex][1]});
}

// Replaces the children of `container`. A table that the user opened or closed keeps that state, by its id or position.
function replaceContent(container, children) {
  const states = (container.tableStates ??= new Map());
  const listTables = () => [...container.querySelectorAll("details")].map((table, index) => [table.id || index, table]);
  for (const [key, table] of listTables()) states.set(key, table.open);
  populateElement(container, {}, [container.replaceChildren(), children]);
  for (const [key, table] of listTables()) table.open = states.get(key) ?? table.open;
}

// Adds a figure that `draw` renders from the values of `dropdowns` whenever one changes.
function addSection(id, title, dropdowns, draw) {
  const container = html("div");
  const redraw = () => replaceContent(container, draw(...dropdowns.map((item) => item.getValue())));
  const controls = html(
    "div",
    {class: "controls", change: redraw},
    html("h2", {}, title),
    dropdowns,
    makeSaveButton(id, container),
  );
  document.querySelector("main").append(html("section", {id}, controls, container));
  redraw();
}
