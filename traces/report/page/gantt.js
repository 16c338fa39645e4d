// The Gantt chart of one or two runs on one time scale.

const GANTT = {left: 132, right: WIDTH - 140, rowGap: 3};

function formatSeriesValue(series, value) {
  if (series.unit === "bytes") return formatBytes(value);
  return series.unit === "watts" ? `${formatNumber(value)} W` : String(value);
}

// Returns the lines of text to the right of a row.
function summariseRow(run, row) {
  if (row.series) {
    const {series} = row;
    const limit = series.limit ? ` of ${formatSeriesValue(series, series.limit)}` : "";
    const peak = formatSeriesValue(series, series.peak);
    const energy = series.unit === "watts" && run.tables.totals.find(({name}) => name === "total");
    const sharedUnit = / \w+$/.exec(limit)?.[0];
    return [
      `peak ${sharedUnit && peak.endsWith(sharedUnit) ? peak.slice(0, -sharedUnit.length) : peak}${limit}`,
      series.events.length ? formatCount(series.events.length, series.eventName) : "",
      energy ? `${formatFigure(energy.value, "joules")} in total` : "",
    ].filter(Boolean);
  }
  if (row.isPath) return [formatCount(run.path.items.length, "step")];
  const [job] = row.tracks;
  if (job?.colours && !row.children) return [job.isUnfinished ? "unfinished" : `flow time ${formatSeconds(job.times[3] - job.times[0])}`];
  const parts = [
    row.resourceCount ? `${formatPercent(row.busyTime / row.resourceCount / run.makespan || 0)} busy` : "",
    row.evictionCount && !row.expanded ? formatCount(row.evictionCount, "eviction") : "",
  ];
  return parts.filter(Boolean);
}

// Returns the item of `row` within `tolerance` of `time`, or else the interval of an outage or a job.
function findBar(row, y, time, tolerance) {
  const bars = row.tracks.flatMap((track, trackIndex) => {
    const [top, height] = getTrackExtent(row, trackIndex);
    const after = findPartitionPoint(track.times.length / 2, (at) => track.times[2 * at + 1] >= time);
    return (y >= top && y <= top + height ? [after, after - 1] : []).map((index) => {
      const [start, end] = [track.times[2 * index], track.times[2 * index + 1]];
      const colour = track.colours?.[index % track.colours.length];
      return {start, end, colour, item: track.items?.[index], distance: Math.max(start - time, time - end, 0)};
    });
  });
  return bars.filter((bar) => bar.distance <= tolerance).sort((a, b) => a.distance - b.distance)[0];
}

function describePoint(row, y, time, tolerance) {
  const {run, series} = row;
  if (series) {
    const value = formatSeriesValue(series, series.values[getSeriesIndex(series, time)]);
    const limit = series.limit ? ` of ${formatSeriesValue(series, series.limit)}` : "";
    const eventCount = countEvents(series, time - tolerance, time + tolerance);
    const events = eventCount ? `\n${formatCount(eventCount, series.eventName)} within ${formatSeconds(tolerance, 2)}` : "";
    return `${series.label}: ${value}${limit}\nat ${formatPreciseTime(time)}${events}`;
  }
  if (row.children) return `${row.label}\nClick to ${row.expanded ? "collapse" : "expand"}`;
  const bar = findBar(row, y, time, tolerance);
  if (!bar) return null;
  const states = {[DOWN_COLOUR]: "is down", [QUEUED_COLOUR]: "awaits its first task", [ACTIVE_COLOUR]: "is in progress"};
  const heading =
    bar.item === undefined ? `${row.label} ${states[bar.colour]}` : `${getItemName(run, bar.item)}\n${describeItem(run, bar.item)}`;
  return `${heading}\n${formatInterval(bar.start, bar.end)}`;
}

// Shortens `text` in the middle, where names differ least, until it fits in `width` at font size 11.
function fitText(text, width) {
  let fitted = text;
  for (let length = Math.min(20, text.length >> 1); length > 1 && (measureText(fitted) * 11) / 12 > width; --length) {
    fitted = `${text.slice(0, length - 1)}…${text.slice(-length)}`;
  }
  return fitted;
}

function drawRowTexts(run, row) {
  const middle = row.top + row.height / 2 + 4;
  const left = 11 + 9 * row.depth;
  const lines = summariseRow(run, row);
  const weight = row.kind === "node" || row.isPath ? {"font-weight": "bold"} : {};
  return svg(
    "g",
    {class: "row", "font-size": 11},
    row.children &&
      svg("path", {d: `M${left - 10} ${round(middle - 7.5)}${row.expanded ? "h7l-3.5 6" : "l6 3.5l-6 3.5"}z`, fill: GREY}),
    drawText(left, middle, fitText(row.label, GANTT.left - left - 4), "start", weight),
    lines.map((line, index) =>
      drawText(GANTT.right + 6, middle + 12 * index - 6 * (lines.length - 1), line, "start", {
        fill: index && (row.series?.events.length || row.evictionCount) ? EVENT_COLOUR : GREY,
      }),
    ),
  );
}

// Outlines the selected item in each row that shows it, with its wait, its predecessors and its transfers.
function drawSelection(run, rows, x, selection) {
  const clamp = (time) => Math.max(x.from, Math.min(x.to, x(time)));
  const visitRows = (item, draw) =>
    rows.filter((row) => !row.expanded && row.tracks).flatMap((row) => {
      const index = row.tracks.findIndex((track) => track.items && findPosition(run, track, item) >= 0);
      return index < 0 ? [] : [draw(row, ...getTrackExtent(row, index))];
    });
  const drawOutline = (item, style) =>
    run.ends[item] >= x.low &&
    run.starts[item] <= x.high &&
    visitRows(item, (_, top, height) => {
      const [left, right] = [clamp(run.starts[item]) - 1, clamp(run.ends[item]) + 1];
      const box = {x: round(left), y: round(top - 1), width: round(right - left), height: round(height + 2)};
      return svg("rect", {...box, fill: "none", stroke: "#e4002b", ...style});
    });
  const ready = selection.ready ?? run.starts[selection.item];
  return [
    selection.related.map((item) => drawOutline(item, {"stroke-dasharray": "3 1.5", "stroke-width": 1.2, class: "related"})),
    drawOutline(selection.item, {"stroke-width": 2, class: "selected", "data-run": run.id}),
    ready < run.starts[selection.item] &&
      visitRows(selection.item, (row, top, height) => {
        const bracket = ready >= x.low && ready <= x.high ? `v${round(height)}m0 ${round(-height / 2)}` : `m0 ${round(height / 2)}`;
        const d = `M${round(clamp(ready))} ${round(top)}${bracket}H${round(clamp(run.starts[selection.item]))}`;
        return !row.isPath && svg("path", {d, stroke: "#e4002b", "stroke-width": 1.2, fill: "none"});
      }),
  ];
}

function getRowHeight(run, row, rowCount) {
  const minHeight = 12 * summariseRow(run, row).length;
  return row.expanded ? minHeight || 12 : Math.max(minHeight, row.series || row.kind === "node" ? 18 : row.trackCount > 1 ? 16 : 13, Math.min(20, 240 / rowCount));
}

// Each panel has a `run`, its visible `rows`, and an optional `selection`. Returns the SVG element, its height, and the
// rows with their positions.
function drawGanttChart(panels, legendEntries, view, show) {
  const x = makeScale(view.low, view.high, GANTT.left, GANTT.right);
  const [size, unit] = getTimeUnit(view.high);
  const pathEntry = ["critical path", (at, y) => drawLine(at - 7, y, at + 7, y, TEXT_COLOUR, {"stroke-width": 1.6})];
  const [legendElements, legendHeight] = drawLegend(
    legendEntries.executions.concat(show.transfers ? legendEntries.transfers : [], show.path ? [pathEntry] : []),
    GANTT.left - 2,
    2,
  );
  const [backgrounds, shapes, overlays, allRows] = [new RectangleBatch(), new RectangleBatch(), [], []];
  let y = legendHeight + 4;
  for (const {run, rows: visibleRows, selection} of panels) {
    const evictions = run.evictionCount ? `, ${formatCount(run.evictionCount, "eviction")}` : "";
    const heading = `${truncateText(run.caption, 120)}: ${formatSeconds(run.makespan)}${evictions}`;
    overlays.push(drawText(0, y + 13, heading, "start", {"font-weight": "bold", class: "heading"}));
    const top = (y += 21);
    const rows = visibleRows.map((visibleRow, index) => {
      y += index > 0 && visibleRow.depth === 0 && (visibleRow.expanded || visibleRows[index - 1].depth > 0) ? 4 : 0;
      const row = {...visibleRow, run, top: y, height: getRowHeight(run, visibleRow, visibleRows.length)};
      y += row.height + GANTT.rowGap;
      overlays.push(drawRowTexts(run, row));
      if (row.expanded) {
        backgrounds.add(row.kind === "node" ? "#bbb" : GRID, x.from, row.top + row.height / 2, x.to - x.from, 0.8);
        return row;
      }
      backgrounds.add("#f3f3f3", x.from, row.top, x.to - x.from, row.height);
      row.series ? overlays.push(drawSeries(run, row, x)) : drawTracks(run, row, x, shapes, overlays);
      return row;
    });
    allRows.push(rows);
    overlays.push(
      show.path && drawPathMarks(run, rows, x),
      run.makespan >= x.low && run.makespan < x.high &&
        drawLine(x(run.makespan), top, x(run.makespan), y, GREY, {"stroke-dasharray": "3 2"}),
      selection && drawSelection(run, rows, x, selection),
    );
    // A tall panel has its own axis, which would otherwise be out of sight.
    if (run === panels.at(-1).run || y - top > 300) {
      overlays.push(drawBottomAxis(x, y + 1, y + 1, `Time (${unit})`, (tick) => formatNumber(tick / size, 12)));
      y += 41;
    }
  }
  const element = drawFigure(y, legendElements, backgrounds.toElements(), shapes.toElements(), overlays);
  return {element, height: y, rows: allRows.flat()};
}
