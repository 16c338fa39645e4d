// Decodes the runs that report.cpp embeds. Executions and transfers are "items" with one range of indices: first the
// tasks, then the other attempts, then the transfers.

const runs = [...document.querySelectorAll("script.run")].map((element, index) => {
  const run = {...parseEmbeddedJson(element), element, id: String(index)};
  return {...run, label: summary.runLabels?.[index] || run.policy};
});

// The colours of all bars. A track stores indices into this list.
const BAR_COLOURS = [...theme.palette, ...theme.transferColours, "#1a1a1a", "#f4c7c3", "#d9d9d9", "#5b7083"];
const FIRST_TRANSFER_COLOUR = theme.palette.length;
const [FAILED_COLOUR, DOWN_COLOUR, QUEUED_COLOUR, ACTIVE_COLOUR] = [4, 3, 2, 1].map((back) => BAR_COLOURS.length - back);

// Returns the first index below `count` for which the monotonic `predicate` holds, or `count`.
function findPartitionPoint(count, predicate) {
  let [low, high] = [0, count];
  while (low < high) {
    const middle = (low + high) >> 1;
    predicate(middle) ? (high = middle) : (low = middle + 1);
  }
  return low;
}

function decodeDeltas(deltas, ArrayType, unit = 1) {
  const values = new ArrayType(deltas.length);
  for (let index = 0, sum = 0; index < deltas.length; ++index) values[index] = (sum += deltas[index]) * unit;
  return values;
}

// Returns the time during which at least one of `tracks` is busy.
function computeBusyTime(tracks) {
  const starts = new Float64Array(tracks.reduce((count, {items}) => count + items.length, 0));
  const ends = starts.slice();
  let count = 0;
  for (const {times} of tracks) {
    for (let index = 0; index < times.length; index += 2, ++count) {
      starts[count] = times[index];
      ends[count] = times[index + 1];
    }
  }
  if (tracks.length > 1) [starts, ends].forEach((times) => times.sort());
  return ends.reduce((sum, end, index) => sum + end - Math.max(starts[index], index && ends[index - 1]), 0);
}

// Parses a run's timeline on first use. A track's `times` alternate between starts and ends, in seconds.
function loadRun(run) {
  if (run.tracks) return run;
  Object.assign(run, parseEmbeddedJson(run.element.nextElementSibling));
  const decodeTimes = (deltas) => decodeDeltas(deltas, Float64Array, run.tick);
  run.firstTransfer = run.names.length + run.attempts.task.length;
  run.starts = new Float64Array(run.firstTransfer + run.transfers.datum.length).fill(NaN);
  run.ends = run.starts.slice();
  run.tracks = run.workers.concat(run.links.flatMap((link) => link.tracks));
  for (const track of run.tracks) {
    track.times = decodeTimes(track.times);
    track.items = decodeDeltas(track.items, Uint32Array);
    track.items.forEach((item, index) => {
      run.starts[item] = track.times[2 * index];
      run.ends[item] = track.times[2 * index + 1];
    });
  }
  for (const worker of run.workers) worker.outages = {times: decodeTimes(worker.outages), colours: [DOWN_COLOUR]};
  for (const series of run.series) {
    series.times = decodeTimes(series.times);
    series.events = decodeTimes(series.events);
    series.peak = findMax(series.values);
    series.top = 2 * series.peak > series.limit ? series.limit : series.peak;
  }
  for (const job of run.jobs) {
    const [release, start, end] = decodeTimes(job.times);
    Object.assign(job, {times: Float64Array.of(release, start, start, end), colours: [QUEUED_COLOUR, ACTIVE_COLOUR]});
  }
  const items = decodeDeltas(run.path, Uint32Array);
  run.path = {items, times: new Float64Array(2 * items.length)};
  run.isCritical = new Uint8Array(run.starts.length);
  items.forEach((item, step) => {
    run.path.times[2 * step] = run.starts[item];
    run.path.times[2 * step + 1] = run.ends[item];
    run.isCritical[item] = 1;
  });
  for (const worker of run.workers) worker.busyTime = computeBusyTime([worker]);
  for (const link of run.links) link.busyTime = computeBusyTime(link.tracks);
  return run;
}

// Parses what only a selection needs on first use.
function loadDetails(run) {
  if (!run.details) {
    run.details = parseEmbeddedJson(run.element.nextElementSibling.nextElementSibling);
    for (const lists of [run.details.predecessors, run.details.inputs]) {
      lists.ends = decodeDeltas(lists.sizes, Uint32Array);
      lists.values = decodeDeltas(lists.values, Uint32Array);
    }
  }
  return run.details;
}
const getList = (lists, index) => [...lists.values.subarray(lists.ends[index - 1] ?? 0, lists.ends[index])];

const isTransfer = (run, item) => item >= run.firstTransfer;
const getTask = (run, item) => (item < run.names.length ? item : run.attempts.task[item - run.names.length]);
const hasFailed = (run, item) => item >= run.names.length && run.attempts.failed[item - run.names.length] === true;

// Returns the position of `item` on `track`, or -1.
function findPosition(run, track, item) {
  let index = findPartitionPoint(track.items.length, (at) => track.times[2 * at] >= run.starts[item]);
  for (; index < track.items.length && track.times[2 * index] === run.starts[item]; ++index) {
    if (track.items[index] === item) return index;
  }
  return -1;
}
const listWorkers = (run, item) => run.workers.filter((worker) => findPosition(run, worker, item) >= 0);

function getItemName(run, item) {
  if (isTransfer(run, item)) return run.data[run.transfers.datum[item - run.firstTransfer]];
  const name = run.names[getTask(run, item)];
  return item < run.names.length ? name : `${name} (${hasFailed(run, item) ? "failed attempt" : "recomputed"})`;
}

// Returns a text such as "gemm on gpu0", or "3.516 MiB prefetch, ram → gpu0".
function describeItem(run, item) {
  if (isTransfer(run, item)) {
    const {datum, cause, from, to} = run.transfers;
    const index = item - run.firstTransfer;
    const route = `${run.memoryNames[from[index]]} → ${run.memoryNames[to[index]]}`;
    const bytes = run.bytes[datum[index]];
    return `${bytes ? `${formatBytes(bytes)} ` : ""}${theme.transferCauses[cause[index]]}, ${route}`;
  }
  const kernel = run.kernels[run.kernel[getTask(run, item)]];
  const labels = listWorkers(run, item).map((worker) => worker.label);
  if (labels.length === 0) return `${kernel}, never completed`;
  if (labels.length === 1) return `${kernel} on ${labels[0]}`;
  return `${kernel} on ${labels.length} cores: ${labels.slice(0, 8).join(", ")}${labels.length > 8 ? ", …" : ""}`;
}

const formatPreciseTime = (time) => formatSeconds(time, 7);
const formatInterval = (start, end) =>
  `${formatPreciseTime(start)} to ${formatPreciseTime(end)} (${formatSeconds(end - start)})`;
const formatCount = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

// Sets the colour of each item, and returns the legend entries of executions and of transfers. Equal names of kernels or
// jobs have one colour in both runs.
function assignColours(shown, byJob) {
  const otherColour = theme.palette.length - 1;
  const getNames = (run) => (byJob ? run.jobs.map((job) => job.label) : run.colouredKernels);
  const names = [...new Set(shown.flatMap(getNames))].slice(0, otherColour);
  if (!byJob) names.sort();
  const isUsed = BAR_COLOURS.map(() => false);
  for (const run of shown) {
    const kernelColours = run.kernels.map((name) => (names.includes(name) ? names.indexOf(name) : otherColour));
    const getColour = (item) => {
      if (isTransfer(run, item)) return FIRST_TRANSFER_COLOUR + run.transfers.cause[item - run.firstTransfer];
      if (hasFailed(run, item)) return FAILED_COLOUR;
      const task = getTask(run, item);
      return byJob ? (run.job[task] ?? 0) % otherColour : kernelColours[run.kernel[task]];
    };
    run.colours = new Uint8Array(run.starts.length);
    for (let item = 0; item < run.colours.length; ++item) {
      run.colours[item] = getColour(item);
      isUsed[run.colours[item]] = true;
    }
    isUsed[DOWN_COLOUR] ||= run.workers.some((worker) => worker.outages.times.length);
  }
  const makeEntries = (labels, firstColour) =>
    labels.flatMap((label, index) =>
      isUsed[firstColour + index] ? [[label, makeSwatch(BAR_COLOURS[firstColour + index])]] : [],
    );
  const suffix = byJob && shown.some((run) => run.jobs.length > otherColour) ? ", …" : "";
  return {
    executions: [
      ...makeEntries(names.map((name) => name + suffix), 0),
      ...makeEntries(["other"], otherColour),
      ...makeEntries(["failed attempt", "down"], FAILED_COLOUR),
    ],
    transfers: makeEntries(theme.transferCauses, FIRST_TRANSFER_COLOUR),
  };
}
