// Arranges a run's tracks as a tree of rows. A row has `tracks` or a `series`. A group also has `children`, and draws
// the load of all their tracks while it is collapsed.

const MAX_GROUP_SIZE = 32;
const MAX_INITIAL_ROW_COUNT = 64;
// Groups are initially expanded in this order, each kind as long as the rows stay within MAX_INITIAL_ROW_COUNT.
const GROUP_KINDS = ["range", "node", "workers", "GPUs", "memory", "transfers", "CPUs", "jobs"];

function makeGroup(kind, label, children) {
  if (children.length > MAX_GROUP_SIZE) {
    const size = 2 ** Math.max(4, Math.ceil(Math.log2(children.length / MAX_GROUP_SIZE)));
    const ranges = Array.from({length: Math.ceil(children.length / size)}, (_, index) => {
      const members = children.slice(index * size, (index + 1) * size);
      return makeGroup(kind === "range" ? kind : `${kind} range`, `${members[0].label} to ${members.at(-1).label}`, members);
    });
    return makeGroup(kind, label, ranges);
  }
  // A node's row shows its workers, and not its links.
  const loaded = children.some((row) => row.hasWorkers) ? children.filter((row) => row.hasWorkers) : children;
  const sum = (rows, key) => rows.reduce((total, row) => total + (row[key] ?? 0), 0);
  return {
    kind,
    label,
    children,
    hasWorkers: loaded[0]?.hasWorkers,
    tracks: loaded.flatMap((row) => row.tracks ?? []),
    trackCount: sum(loaded, "trackCount"),
    busyTime: sum(loaded, "busyTime"),
    resourceCount: sum(loaded, "resourceCount"),
    evictionCount: sum(children, "evictionCount"),
  };
}

const makeTrackRow = (label, tracks, busyTime) => ({label, tracks, trackCount: tracks.length, busyTime, resourceCount: 1});
const makeSeriesRow = (series) =>
  ({label: series.label, series, evictionCount: series.eventName === "eviction" ? series.events.length : 0});
const groupIfSeveral = (kind, label, rows, minCount = 2) => (rows.length < minCount ? rows : [makeGroup(kind, label, rows)]);

// Returns the rows of some workers, links and memories, which are all those of the run or of one node.
function makeResourceRows(workers, links, series, prefix) {
  const workerRows = [...Map.groupBy(workers, (worker) => worker.kind)].flatMap(([kind, members]) => {
    const rows = members.map((worker) => ({
      ...makeTrackRow(worker.label, [worker], worker.busyTime),
      tracks: [worker, worker.outages],
      hasWorkers: true,
    }));
    const name = kind === "cuda" ? "GPUs" : members.length === workers.length && !prefix ? "workers" : "CPUs";
    return groupIfSeveral(name, `${prefix}${members.length} ${name}`, rows);
  });
  const linkRows = links.map((link) => makeTrackRow(link.label.replace(" -> ", " → "), link.tracks, link.busyTime));
  return [
    ...workerRows,
    ...groupIfSeveral("transfers", `${prefix}transfers`, linkRows, 3),
    ...groupIfSeveral("memory", `${prefix}memory`, series.map(makeSeriesRow), 3),
  ];
}

// `show` selects the optional rows.
function makeRowTree(run, show) {
  const links = show.transfers ? run.links : [];
  const nodeSeries = run.series.filter((series) => series.node !== undefined && (show.memory || series.unit !== "bytes"));
  const [nodeWorkers, nodeLinks, seriesByNode] =
    [run.workers, links, nodeSeries].map((list) => Map.groupBy(list, ({node}) => node));
  let rows;
  if (nodeWorkers.size === 1 || nodeWorkers.size === run.workers.length) {
    rows = makeResourceRows(run.workers, links, nodeSeries, "");
  } else {
    const nodes = [...new Set([...nodeWorkers.keys(), ...nodeLinks.keys(), ...seriesByNode.keys()])].sort((a, b) => a - b);
    rows = nodes.map((node) => {
      const label = run.memoryNames[node].replace(/\.ram$/, "");
      const lists = [nodeWorkers, nodeLinks, seriesByNode].map((groups) => groups.get(node) ?? []);
      return makeGroup("node", label, makeResourceRows(...lists, `${label}: `));
    });
    rows = makeGroup("range", "", rows).children;
  }
  const jobRows = run.jobs.map((job) => ({label: job.label, tracks: [job], trackCount: 1}));
  rows.push(
    ...run.series.filter((series) => series.node === undefined).map(makeSeriesRow),
    ...groupIfSeveral("jobs", formatCount(jobRows.length, "job"), jobRows, 1),
  );
  if (show.path) rows.unshift({label: "critical path", tracks: [run.path], trackCount: 1, isPath: true});
  selectInitialGroups(rows, run.makespan);
  return rows;
}

// Returns the visible rows, each with its depth and whether it is expanded.
function listVisibleRows(rows, isExpanded, depth = 0) {
  return rows.flatMap((row) => {
    const expanded = Boolean(row.children && isExpanded(row));
    return [{...row, depth, expanded}, ...(expanded ? listVisibleRows(row.children, isExpanded, depth + 1) : [])];
  });
}

// Sets `isInitiallyExpanded` on groups. A group of CPUs that are nearly idle stays collapsed.
function selectInitialGroups(rows, makespan) {
  const kinds = new Set();
  const isExpanded = (row) => kinds.has(row.kind) && (row.kind !== "CPUs" || row.busyTime > 0.01 * row.resourceCount * makespan);
  for (const kind of GROUP_KINDS.flatMap((name) => [name, `${name} range`])) {
    kinds.add(kind);
    if (listVisibleRows(rows, isExpanded).length > MAX_INITIAL_ROW_COUNT) kinds.delete(kind);
  }
  const markGroups = (members) =>
    members.filter((row) => row.children).forEach((row) => {
      row.isInitiallyExpanded = isExpanded(row);
      markGroups(row.children);
    });
  markGroups(rows);
}

const containsItem = (run, row, item) =>
  row.children
    ? row.children.some((child) => containsItem(run, child, item))
    : row.tracks?.some((track) => track.items && findPosition(run, track, item) >= 0);
