// Draws the rows of a Gantt chart. A drawing's size depends on the view's width and not on the trace.

const EVENT_COLOUR = "#d55e00";

// Batches the rectangles of each colour into one SVG path.
class RectangleBatch {
  paths = new Map();
  add(colour, x, y, width, height) {
    if (!this.paths.has(colour)) this.paths.set(colour, []);
    this.paths.get(colour).push(`M${round(x)} ${round(y)}h${round(width)}v${round(height)}h${-round(width)}z`);
  }
  toElements() {
    return [...this.paths].map(([colour, parts]) => svg("path", {d: parts.join(""), fill: colour}));
  }
}

// Calls visit(from, to, colour, item) with the horizontal extent of each bar of `track` in the view.
function visitBars(run, track, x, visit) {
  const {times, items, colours} = track;
  const perSecond = (x.to - x.from) / (x.high - x.low);
  const first = findPartitionPoint(times.length / 2, (at) => times[2 * at + 1] >= x.low);
  for (let index = first; times[2 * index] <= x.high; ++index) {
    const from = Math.max(x.from, x.from + (times[2 * index] - x.low) * perSecond);
    const to = Math.min(x.to, x.from + (times[2 * index + 1] - x.low) * perSecond);
    visit(from, to, items ? run.colours[items[index]] : colours[index % colours.length], items?.[index]);
  }
}

// Sums, for each pixel column and colour, the fraction of the column's time that bars cover.
class ColumnLoad {
  constructor(x) {
    this.x = x;
  }
  add(from, to, colour) {
    this.fractions ??= new Float32Array((this.x.to - this.x.from + 1) * BAR_COLOURS.length);
    for (let column = Math.floor(from); column < to; ++column) {
      this.fractions[(column - this.x.from) * BAR_COLOURS.length + colour] +=
        Math.min(to, column + 1) - Math.max(from, column);
    }
  }
  // Stacks the colours of each column above `bottom`, at `unitHeight` for a fraction of 1.
  draw(shapes, bottom, unitHeight) {
    const count = BAR_COLOURS.length;
    const {fractions} = this;
    const columnCount = fractions ? this.x.to - this.x.from : 0;
    for (let column = 0, width; column < columnCount; column += width) {
      let end = (column + 1) * count; // Equal adjacent columns form one rectangle.
      while (end < columnCount * count && fractions[end] === fractions[end - count]) ++end;
      width = Math.floor(end / count) - column;
      for (let colour = 0, y = bottom; colour < count; ++colour) {
        const height = fractions[column * count + colour] * unitHeight;
        if (height > 0.04) shapes.add(BAR_COLOURS[colour], this.x.from + column, (y -= height), width, height);
      }
    }
  }
}

// Draws each bar that is at least a pixel wide, and the load of the others.
function drawTrack(run, track, x, top, height, shapes, labels) {
  const load = new ColumnLoad(x);
  visitBars(run, track, x, (from, to, colour, item) => {
    if (to - from < 1) return load.add(from, to, colour);
    shapes.add(BAR_COLOURS[colour], from, top, to - from - (to - from > 3 ? 0.6 : 0), height);
    const name = item < run.firstTransfer && run.names[getTask(run, item)];
    if (name && height >= 11 && to - from > 6 + 5.4 * name.length) {
      const isDark = ["#0072b2", "#009e73", "#d55e00", "#1a1a1a"].includes(BAR_COLOURS[colour]);
      const style = {"font-size": 10, fill: isDark ? "#fff" : TEXT_COLOUR};
      labels.push(drawText((from + to) / 2, top + height / 2 + 3.4, name, "middle", style));
    }
  });
  load.draw(shapes, top + height, height);
}

// Returns the top and the height of a track's bars. Concurrent transfers divide their row. The lower tracks are thicker,
// so that one burst does not make all other transfers invisible.
function getTrackExtent(row, index) {
  if (row.children || row.hasWorkers) return [row.top, row.height];
  const getLevel = (count) => ((row.height * count) / (count + 1.5)) * (1 + 1.5 / row.trackCount);
  return [row.top + row.height - getLevel(index + 1), getLevel(index + 1) - getLevel(index)];
}

function drawTracks(run, row, x, shapes, labels) {
  if (!row.children) {
    row.tracks.forEach((track, index) => drawTrack(run, track, x, ...getTrackExtent(row, index), shapes, labels));
    return;
  }
  const load = new ColumnLoad(x);
  for (const track of row.tracks) visitBars(run, track, x, (from, to, colour) => load.add(from, to, colour));
  load.draw(shapes, row.top + row.height, row.height / row.trackCount);
}

const getSeriesIndex = (series, time) =>
  Math.max(0, findPartitionPoint(series.times.length, (at) => series.times[at] > time) - 1);
const countEvents = ({events}, from, to) =>
  findPartitionPoint(events.length, (at) => events[at] >= to) - findPartitionPoint(events.length, (at) => events[at] >= from);

// Draws the maximum of a step function in each pixel column, its limit, and above them a histogram of its events.
function drawSeries(run, row, x) {
  const {series} = row;
  const eventHeight = series.events.length ? 8 : 0;
  const [bottom, height] = [row.top + row.height, row.height - eventHeight];
  const end = Math.max(x.from, Math.min(x.to, x(run.makespan)));
  const getColumnTime = (column) => x.low + ((column - x.from) * (x.high - x.low)) / (x.to - x.from);
  const eventCounts = [];
  let index = getSeriesIndex(series, x.low);
  let area = `M${x.from} ${round(bottom)}`;
  for (let column = x.from, drawnPeak = -1; column < end; ++column) {
    let peak = series.values[index];
    while (series.times[index + 1] < getColumnTime(column + 1)) peak = Math.max(peak, series.values[++index]);
    if (peak !== drawnPeak) area += `H${column}V${round(bottom - height * Math.min(1, peak / series.top || 0))}`;
    drawnPeak = peak;
    eventCounts.push(countEvents(series, getColumnTime(column), getColumnTime(column + 1)));
  }
  const maxCount = findMax(eventCounts);
  const ticks = eventCounts.map((count, column) =>
    count ? `M${x.from + column + 0.5} ${round(bottom - height - 1)}v${round(-2 - (5 * count) / maxCount)}` : "",
  );
  return [
    svg("path", {d: `${area}H${round(end)}V${round(bottom)}z`, fill: "#a9b9c8"}),
    series.top === series.limit &&
      drawLine(x.from, bottom - height, end, bottom - height, TEXT_COLOUR, {"stroke-width": 0.7, "stroke-dasharray": "4 2"}),
    eventHeight && svg("path", {d: ticks.join(""), stroke: EVENT_COLOUR, class: "events"}),
  ];
}

// Returns the bars of `track` whose items have a nonzero entry in `flags`.
const filterTrack = ({items, times}, flags) => ({
  items: items.filter((item) => flags[item]),
  times: times.filter((_, index) => flags[items[index >> 1]]),
});

// Underlines the steps of the critical path in the gap below their rows, so that no bar is covered.
function drawPathMarks(run, rows, x) {
  const marks = rows.filter((row) => !row.expanded && !row.isPath && row.tracks).map((row) => {
    let path = "";
    for (const track of row.tracks.filter(({items}) => items)) {
      let drawnEnd = -Infinity;
      visitBars(run, (track.criticalPart ??= filterTrack(track, run.isCritical)), x, (from, to) => {
        if (to < drawnEnd) return;
        drawnEnd = Math.max(to, from + 1);
        path += `M${round(from)} ${round(row.top + row.height + 1.3)}H${round(drawnEnd)}`;
      });
    }
    return path;
  });
  return svg("path", {d: marks.join(""), stroke: TEXT_COLOUR, "stroke-width": 1.6, class: "critical"});
}
