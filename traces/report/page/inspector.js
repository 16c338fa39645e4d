// The panel that explains the selected task or transfer.

const MAX_LISTED_ITEM_COUNT = 50;

// Returns what the chart and the panel show about `item`. `related` has its predecessors and input transfers.
function inspectItem(run, item) {
  const details = loadDetails(run);
  const start = run.starts[item];
  const selection = {run, item, step: findPosition(run, run.path, item), cause: item - details.causes[item]};
  if (selection.cause === item) selection.cause = undefined;
  if (isTransfer(run, item)) {
    const delay = details.transferDelays[item - run.firstTransfer];
    const {ends, values} = details.inputs;
    const consumers = [];
    for (let at = values.indexOf(item); at >= 0 && consumers.length < MAX_LISTED_ITEM_COUNT; at = values.indexOf(item, at + 1)) {
      consumers.push(findPartitionPoint(ends.length, (execution) => ends[execution] > at));
    }
    return {...selection, consumers, related: consumers, ready: delay >= 0 ? Math.max(0, start - delay * run.tick) : undefined};
  }
  const task = getTask(run, item);
  const waits = details.waits.map((column) => (column[item] ?? 0) * run.tick);
  const byLatestEnd = (a, b) => (run.ends[b] || 0) - (run.ends[a] || 0);
  const predecessors = getList(details.predecessors, task).sort(byLatestEnd);
  const inputs = getList(details.inputs, item).sort(byLatestEnd);
  const attempts = run.attempts.task.flatMap((other, index) => (other === task ? [run.names.length + index] : []));
  // Times are integer ticks, so the result is rounded to cancel the error of the subtraction.
  const goBack = (duration) => Math.round((start - duration) / run.tick) * run.tick;
  return {
    ...selection,
    task,
    waits,
    predecessors,
    inputs,
    ready: goBack(waits.reduce((sum, wait) => sum + wait)),
    committed: details.commitDelays[item] >= 0 ? goBack(details.commitDelays[item] * run.tick) : undefined,
    otherExecutions: [task, ...attempts].filter((other) => other !== item && run.starts[other] >= 0),
    related: [predecessors, inputs].flatMap((items) => items.slice(0, MAX_LISTED_ITEM_COUNT)),
  };
}

const makeField = (name, ...value) => html("div", {class: "field"}, html("span", {}, name), html("span", {}, value));

function drawWaits({run, item, waits, ready}) {
  const total = run.starts[item] - ready;
  const [blue, orange, green, pink, sky, vermilion] = theme.palette;
  const colours = [blue, sky, BAR_COLOURS[DOWN_COLOUR], vermilion, pink, orange, green];
  const parts = waits.map((wait, cause) => ({wait, cause})).filter(({wait}) => wait > 0);
  const makeBlock = (cause, style = "") => html("i", {style: `background: ${colours[cause]}; ${style}`});
  return html(
    "div",
    {class: "waits"},
    html("h4", {}, parts.length ? `Waited ${formatSeconds(total)} after it was ready` : "Started as soon as it was ready"),
    parts.length && html("div", {class: "bar"}, parts.map(({wait, cause}) => makeBlock(cause, `flex: ${(100 * wait) / total}`))),
    parts.map(({wait, cause}) => makeField([makeBlock(cause), theme.waitCauses[cause]], formatSeconds(wait))),
  );
}

// `select` is called with a run and an item. `otherRun` is the run that is compared with the selection's, if any.
function drawInspector(selection, otherRun, select) {
  const {run, item, task, step} = selection;
  const details = loadDetails(run);
  const makeLink = (target, targetRun = run, text = getItemName(targetRun, target)) =>
    html("button", {class: "link", click: () => select(targetRun, target)}, text);
  const makeList = (name, title, items) =>
    items?.length > 0 &&
    html(
      "div",
      {class: name},
      html("h4", {}, `${title} (${items.length.toLocaleString("en")})`),
      items.slice(0, MAX_LISTED_ITEM_COUNT).map((other) =>
        makeField(
          [makeLink(other), isTransfer(run, other) && ` ${describeItem(run, other).split(", ").at(-1)}`],
          run.ends[other] >= 0 ? `ended ${formatPreciseTime(run.ends[other])}` : "never completed",
        ),
      ),
      items.length > MAX_LISTED_ITEM_COUNT && html("p", {}, `and ${items.length - MAX_LISTED_ITEM_COUNT} that ended earlier`),
    );
  const makeTimeField = (name, time) => time >= 0 && makeField(name, formatPreciseTime(time));
  const [start, end] = [run.starts[item], run.ends[item]];
  const twin = task === undefined || !otherRun ? -1 : findTwin(run, otherRun, task);
  const ram = details.ramDemands[task];
  const times = html(
    "div",
    {class: "times"},
    run.jobs[run.job[task]] && makeField("job", run.jobs[run.job[task]].label),
    details.releaseTimes[task] > 0 && makeTimeField("released", details.releaseTimes[task] * run.tick),
    makeTimeField(task === undefined ? "requested" : "ready", selection.ready),
    makeTimeField("committed", selection.committed),
    makeTimeField("started", start),
    makeTimeField(hasFailed(run, item) ? "failed" : "ended", end),
    start >= 0 && makeField("duration", formatSeconds(end - start)),
    ram > 0 && makeField("RAM", formatBytes(ram)),
    selection.cause !== undefined && makeField("last waited for", makeLink(selection.cause)),
    twin >= 0 &&
      otherRun.starts[twin] >= 0 &&
      makeField("other run", makeLink(twin, otherRun, `${listWorkers(otherRun, twin)[0].label} at ${formatSeconds(otherRun.starts[twin])}`)),
  );
  const criticality = step < 0 ? "not critical" : `critical: step ${step + 1} of ${run.path.items.length}`;
  return [
    html(
      "div",
      {class: "title"},
      html("h3", {}, getItemName(run, item)),
      html("span", {class: "description"}, describeItem(run, item), otherRun && ` (${run.label})`),
      html("span", {class: step < 0 ? "badge" : "badge critical"}, criticality),
      html("button", {click: () => select(run, undefined), "aria-label": "Clear the selection"}, "×"),
    ),
    details.reasons[item] && html("p", {class: "reason"}, `The policy's reason: ${details.reasons[item]}`),
    html(
      "div",
      {class: "columns"},
      times,
      task !== undefined && start >= 0 && drawWaits(selection),
      html(
        "div",
        {},
        makeList("executions", "Other executions", selection.otherExecutions),
        makeList("predecessors", "Predecessors", selection.predecessors),
        makeList("inputs", "Input transfers", selection.inputs),
        makeList("consumers", "Needed by", selection.consumers),
      ),
    ),
  ];
}

// Returns the task of `otherRun` with the name of `task`, or -1.
const findTwin = (run, otherRun, task) =>
  otherRun.names[task] === run.names[task] ? task : otherRun.names.indexOf(run.names[task]);

// Returns the tasks whose names contain `query`, ignoring letter case and spaces. Exact matches come first.
function searchTasks(run, query) {
  const normalise = (text) => text.toLowerCase().replaceAll(" ", "");
  const pattern = normalise(query);
  const [exact, partial] = [[], []];
  run.searchNames ??= run.names.map(normalise);
  run.searchNames.forEach((name, task) => pattern && name.includes(pattern) && (name === pattern ? exact : partial).push(task));
  return exact.concat(partial);
}

// Returns the item `direction` steps along the critical path from `item`, which may be off the path. Without an
// item, it returns the first step in that direction.
function findPathNeighbour(run, item, direction) {
  const {items, times} = run.path;
  let step = findPosition(run, run.path, item);
  if (step >= 0) {
    step += direction;
  } else if (run.starts[item] >= 0) {
    step = findPartitionPoint(items.length, (at) => times[2 * at] >= run.starts[item]) + Math.min(0, direction);
  } else {
    step = direction > 0 ? 0 : Infinity;
  }
  return items[Math.max(0, Math.min(items.length - 1, step))];
}
