// Where the time went: the figures of `diff`, for one run or two.

const MAX_TABLE_ROW_COUNT = 40;

// Draws, for each run, the time of an average worker and the realised critical path. Each sums to the makespan.
function drawTimeBreakdown(shown) {
  const [blue, orange, green, pink, sky, vermilion] = theme.palette;
  const [grey, failed, down] = [QUEUED_COLOUR, FAILED_COLOUR, DOWN_COLOUR].map((colour) => BAR_COLOURS[colour]);
  const sumFigures = (run, isIncluded) => run.tables.workers.filter(isIncluded).reduce((sum, {value}) => sum + value, 0);
  const panels = [
    [
      "An average worker",
      ["kernels", "failed or recomputed", ...theme.idleCauses],
      [blue, failed, grey, orange, pink, vermilion, green, sky, down],
      (run) => [
        ...["kernel", "attempts"].map((busyKind) => sumFigures(run, ({kind}) => kind === busyKind)),
        ...theme.idleCauses.map((cause) => sumFigures(run, ({kind, name}) => kind === "idle" && name === cause)),
      ],
    ],
    [
      "The critical path",
      ["kernels", "transfers", "overheads", "waiting for policy or memory", "failed or recomputed", "before the release", "down"],
      [blue, orange, green, vermilion, failed, grey, down],
      (run) => run.pathTimes,
    ],
  ];
  const x = makeScale(0, findMax(shown.map((run) => run.makespan)), 150, WIDTH - 30);
  let y = 0;
  const elements = panels.map(([title, names, colours, getTimes]) => {
    const entries = names
      .map((name, part) => [name, makeSwatch(colours[part])])
      .filter((_, part) => shown.some((run) => getTimes(run)[part] > 1e-9 * run.makespan));
    const [legend, legendHeight] = drawLegend(entries, x.from - 2, y + 1);
    const head = [drawText(0, y + 12, title, "start", {"font-weight": "bold"}), legend];
    y += legendHeight + 5;
    const bars = shown.map((run) => {
      let offset = 0;
      y += 20;
      return [
        drawText(x.from - 6, y - 8, fitText(run.label, 128), "end"),
        getTimes(run).map((time, part) =>
          withTooltip(
            `${names[part]}\n${formatSeconds(time)}, ${formatPercent(time / run.makespan || 0)} of the makespan`,
            drawRectangle(x(offset), y - 20, x((offset += time)) - x(offset - time), 16, colours[part]),
          ),
        ),
      ];
    });
    y += 8;
    return [head, bars];
  });
  const [size, unit] = getTimeUnit(x.high);
  return drawFigure(
    y + 34,
    elements,
    drawBottomAxis(x, y - 6, y - 6, `Time (${unit})`, (tick) => formatNumber(tick / size, 6)),
  );
}

function formatFigure(value, unit, withSign = false) {
  if (Number.isNaN(value)) return "";
  const format = {
    seconds: formatSeconds,
    bytes: formatBytes,
    count: (count) => count.toLocaleString("en"),
    joules: (energy) => (energy < 1e4 ? `${formatNumber(energy)} J` : `${formatNumber(energy / 1e3)} kJ`),
  }[unit];
  return value === 0 ? "0" : `${value < 0 ? "−" : withSign ? "+" : ""}${format(Math.abs(value))}`;
}

// Returns a table of the runs' figures `key`. With `kinds`, it has a row for each name and a group of columns for each
// kind. Otherwise each figure has a row.
function drawFigureTable(shown, key, title, kinds) {
  const rows = new Map();
  shown.forEach((run, runIndex) => {
    for (const {kind, name, unit, value} of run.tables[key]) {
      const label = kinds || kind === "between" ? name : `${kind}: ${name}`;
      if (!rows.has(label)) rows.set(label, []);
      const isAdditive = kind !== "mean duration" && unit !== "joules";
      const figure = (rows.get(label)[kinds?.indexOf(kind) ?? 0] ??= {unit, values: shown.map(() => (isAdditive ? 0 : NaN))});
      figure.values[runIndex] = value;
    }
  });
  // Sums taken in another order differ in their last digits.
  const getChange = ([a, b]) => (Math.abs(b - a) < 1e-12 * a ? 0 : b - a);
  const getWeight = ([, [{values}]]) => Math.abs(shown.length > 1 ? getChange(values) : values[0]);
  let entries = [...rows].filter(([, figures]) => figures.some(({values}) => values.some(Boolean)));
  if (entries.length > MAX_TABLE_ROW_COUNT) entries.sort((a, b) => getWeight(b) - getWeight(a));
  const omittedCount = entries.splice(MAX_TABLE_ROW_COUNT).length;
  if (kinds) entries.sort(([a], [b]) => a.localeCompare(b, "en", {numeric: true}));
  const runTitles = shown.length > 1 ? ["A", "B", "B − A"] : [];
  const makeCells = ({values, unit}) =>
    values.map((value) => formatFigure(value, unit)).concat(shown.length > 1 ? formatFigure(getChange(values), unit, true) : []);
  const table = html(
    "table",
    {},
    kinds && html("tr", {}, html("th"), kinds.map((kind) => html("th", {colspan: runTitles.length || 1}, kind))),
    runTitles.length && html("tr", {}, html("th"), (kinds ?? [key]).map(() => runTitles.map((text) => html("th", {}, text)))),
    entries.map(([label, figures]) =>
      html("tr", {}, [label.replace(" -> ", " → "), ...figures.flatMap(makeCells)].map((text) => html("td", {}, text))),
    ),
  );
  const note = omittedCount > 0 && html("p", {}, `${formatCount(omittedCount, "row")} with smaller figures are omitted.`);
  return entries.length && html("details", {id: `${key}-table`, ...(key === "kernels" && {open: ""})}, html("summary", {}, title), table, note);
}

function describeDifference([a, b]) {
  const change = b.makespan - a.makespan;
  const fraction = a.makespan ? ` (${change > 0 ? "+" : "−"}${formatPercent(Math.abs(change) / a.makespan)})` : "";
  const verdict = change
    ? `B is ${formatSeconds(Math.abs(change))} ${change > 0 ? "longer" : "shorter"}${fraction}.`
    : "The makespans are equal.";
  return `A is ${a.label}, and B is ${b.label}. ${verdict}`;
}

function makeBreakdownSection() {
  const container = html("div");
  const showRuns = (shown) =>
    replaceContent(container, [
      drawTimeBreakdown(shown),
      shown.length > 1 && html("p", {}, describeDifference(shown)),
      drawFigureTable(shown, "kernels", "Kernels by kind of worker", ["tasks", "mean duration"]),
      drawFigureTable(shown, "workers", "The time of an average worker"),
      drawFigureTable(shown, "path", "The critical path"),
      drawFigureTable(shown, "links", "Links", ["time", "bytes"]),
      drawFigureTable(shown, "totals", "Totals"),
    ]);
  const controls = html("div", {class: "controls"}, html("h2", {}, "Where the time went"), makeSaveButton("time-use", container));
  return {section: html("section", {id: "time-use"}, controls, container), showRuns};
}
