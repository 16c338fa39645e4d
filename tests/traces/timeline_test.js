// timeline_test.cpp appends this script to a report. Each check function sends the page pointer and keyboard events, and
// compares the text that it shows with figures that are computed here from the traces' JSON.

let failureCount = 0;
function expectEqual(name, actual, expected) {
  if (JSON.stringify(actual) === JSON.stringify(expected)) return;
  ++failureCount;
  console.log(`${name}: expected ${JSON.stringify(expected)}, found ${JSON.stringify(actual)}`);
}
const expectTrue = (name, condition) => expectEqual(name, Boolean(condition), true);
// The page rounds to four significant digits, or to seven for a point in time.
const expectNear = (name, actual, expected, tolerance = 6e-4) =>
  Math.abs(actual - expected) <= tolerance * Math.abs(expected) + 1e-10 || expectEqual(name, actual, expected);

function runChecks(check, traces, diffRows) {
  check(traces, diffRows);
  expectTrue("no undefined value", !/NaN|undefined|Infinity/.test(document.querySelector("main").innerHTML));
  if (failureCount === 0) console.log("every check passed");
}

const UNITS = {ns: 1e-9, µs: 1e-6, ms: 1e-3, KiB: 2 ** 10, MiB: 2 ** 20, GiB: 2 ** 30, kJ: 1e3, "%": 0.01};
function parseQuantity(text) {
  const [, number, unit] = /([−+]?\d[\d.,]*) ?([\wµ%]*)/.exec(text) ?? [];
  return number === undefined ? NaN : Number(number.replace("−", "-").replaceAll(",", "")) * (UNITS[unit] ?? 1);
}
const sumValues = (values) => values.reduce((total, value) => total + value, 0);
const computeOverlap = (from, to, start, end) => Math.max(0, Math.min(to, end) - Math.max(from, start));
const computeBusySeconds = (trace, isIncluded) =>
  sumValues(trace.tasks.filter((task) => isIncluded(trace.workers[task.worker])).map((task) => task.end - task.start));

const selectAll = (selector) => [...document.querySelectorAll(selector)];
const getText = (selector) => document.querySelector(selector)?.textContent;
// Returns the label and the value of each field of a part of the selection's panel.
const readFields = (part) => selectAll(`#inspector .${part} .field`).map((field) => [...field.children].map((cell) => cell.textContent));
const readField = (part, name) => readFields(part).find(([label]) => label === name)?.[1];
const readRows = () =>
  selectAll(".gantt .row").map((row) => {
    const [label, ...summary] = row.querySelectorAll("text");
    return {label: label.textContent, summary: summary.map((text) => text.textContent), box: label.getBoundingClientRect()};
  });
const findRow = (label) => readRows().find((row) => row.label === label);
const clickButton = (name) => selectAll("button").find((button) => (button.ariaLabel ?? button.textContent) === name).click();

const pressKey = (key) => document.activeElement.dispatchEvent(new KeyboardEvent("keydown", {key, bubbles: true}));
function searchTask(query) {
  document.querySelector(".gantt").focus();
  pressKey("/");
  document.activeElement.value = query;
  document.activeElement.dispatchEvent(new Event("input"));
}
// Sends a pointer event to the row `label` at `fraction` of the time axis.
function pointAt(type, label, fraction) {
  const chart = document.querySelector(".gantt");
  const [frame, {box}] = [chart.getBoundingClientRect(), findRow(label)];
  const clientX = frame.left + ((GANTT.left + fraction * (GANTT.right - GANTT.left)) * frame.width) / WIDTH;
  chart.dispatchEvent(new PointerEvent(type, {clientX, clientY: box.top + box.height / 2}));
}

function checkTaskPanel(trace, task) {
  const {memory, name: workerName} = trace.workers[task.worker];
  expectEqual("name", getText("#inspector h3"), task.name);
  expectEqual("worker", getText("#inspector .description"), `${task.kernel} on ${workerName}`);
  for (const [label, key] of [["ready", "ready"], ["committed", "committed"], ["started", "start"], ["ended", "end"]]) {
    expectNear(`${task.name} ${label}`, parseQuantity(readField("times", label)), task[key], 1e-6);
  }
  const earlier = trace.tasks.filter((other) => other.worker === task.worker && other.order < task.order);
  const free = Math.max(task.ready, ...earlier.map((other) => other.noticed));
  const expectedWaits = {
    "its worker ran other tasks": sumValues(earlier.map((other) => computeOverlap(task.ready, task.start, other.start, other.end))),
    "the policy held it": computeOverlap(free, task.start, task.ready, task.committed),
    "memory or a lock": computeOverlap(free, task.start, task.committed, task.reserved),
    "input transfers": computeOverlap(free, task.start, task.reserved, task.launched),
  };
  for (const [cause, expected] of Object.entries(expectedWaits)) {
    expectNear(`${task.name}: ${cause}`, parseQuantity(readField("waits", cause) ?? "0"), expected);
  }
  expectNear(`${task.name} wait`, sumValues(readFields("waits").map(([, time]) => parseQuantity(time))), task.start - task.ready);
  expectEqual(
    `${task.name} predecessors`,
    readFields("predecessors").map(([name]) => name).sort(),
    task.deps.map((id) => trace.tasks[id].name).sort(),
  );
  const describeTransfer = ({data, from, to}) => `${trace.data[data].name} ${trace.memories[from].name} → ${trace.memories[to].name}`;
  const operandTransfers = trace.transfers.filter((transfer) => task.reads.includes(transfer.data) && transfer.end <= task.start);
  const isListed = (transfer, [text, end]) => text === describeTransfer(transfer) && Math.abs(parseQuantity(end) / transfer.end - 1) < 1e-6;
  for (const field of readFields("inputs")) {
    expectTrue(`${task.name} lists ${field}`, operandTransfers.some((transfer) => isListed(transfer, field)));
  }
  for (const datum of task.reads) {
    const arrival = operandTransfers.findLast((transfer) => transfer.data === datum && transfer.to === memory);
    if (arrival?.end > task.ready) {
      expectTrue(`${task.name} lists ${describeTransfer(arrival)}`, readFields("inputs").some((field) => isListed(arrival, field)));
    }
  }
}

function checkSelection([trace]) {
  const longest = trace.tasks.reduce((a, b) => (b.end - b.start > a.end - a.start ? b : a));
  pointAt("click", trace.workers[longest.worker].name, (longest.start + longest.end) / 2 / trace.run.makespan);
  checkTaskPanel(trace, longest);
  pressKey("Escape");
  expectTrue("Esc clears the selection", document.getElementById("inspector").hidden);

  // The path ends with the last task, and each step ends before the next one starts.
  document.querySelector(".gantt").focus();
  pressKey("End");
  expectEqual("last step", getText("#inspector h3"), trace.tasks.find((task) => task.end === trace.run.makespan).name);
  const stepCount = parseQuantity(findRow("critical path").summary[0]);
  const pathNames = new Set();
  for (let step = stepCount, nextStart = Infinity; step > 0; --step) {
    expectEqual("badge", getText("#inspector .badge"), `critical: step ${step} of ${stepCount}`);
    expectTrue("steps are consecutive", parseQuantity(readField("times", "ended")) <= nextStart);
    expectTrue("the step is outlined", document.querySelector(".gantt .selected"));
    nextStart = parseQuantity(readField("times", "started"));
    pathNames.add(getText("#inspector h3"));
    const cause = readField("times", "last waited for");
    pressKey(step % 2 ? "ArrowLeft" : "[");
    expectEqual("the previous step", step > 1 ? getText("#inspector h3") : undefined, cause);
  }
  pressKey("]");
  expectEqual("next step", getText("#inspector .badge"), `critical: step 2 of ${stepCount}`);

  for (const task of trace.tasks) {
    searchTask(task.name.toUpperCase().replaceAll(",", ", "));
    checkTaskPanel(trace, task);
    expectEqual(`${task.name} is critical`, getText("#inspector .badge") !== "not critical", pathNames.has(task.name));
  }
  const matches = trace.tasks.filter((task) => task.name.includes("potrf"));
  searchTask("potrf");
  pressKey("Enter");
  expectEqual("second match", [getText(".search output"), getText("#inspector h3")], [`2 of ${matches.length}`, matches[1].name]);
  document.querySelector("#inspector .predecessors button").click();
  checkTaskPanel(trace, trace.tasks[matches[1].deps[0]]);
  searchTask("nothing");
  expectEqual("no match", getText(".search output"), "no match");
}

function checkMemoryRows([trace]) {
  expectTrue("the run evicts", trace.evictions.length > 1000);
  expectTrue("total", getText(".gantt .heading").endsWith(`${trace.evictions.length.toLocaleString("en")} evictions`));
  expectEqual("histograms", selectAll(".gantt .events").length, 4);
  trace.memories.forEach(({name, capacity}, memory) => {
    if (!capacity) return;
    const [usage, evictions] = findRow(`in ${name}`).summary;
    const [, peak, limit] = /^peak ([\d.]+) of (.*)$/.exec(usage);
    expectEqual(`${name} capacity`, parseQuantity(limit), capacity);
    // A memory that evicts is full, and all tiles have one size.
    const tileBytes = trace.data[0].bytes;
    expectNear(`${name} peak`, parseQuantity(`${peak} MiB`), Math.floor(capacity / tileBytes) * tileBytes);
    expectEqual(`${name} evictions`, parseQuantity(evictions), trace.evictions.filter((item) => item.memory === memory).length);
  });
}

function checkNodeGroups([trace]) {
  const checkUtilisation = (label, isIncluded) => {
    const expected = computeBusySeconds(trace, isIncluded) / trace.workers.filter(isIncluded).length / trace.run.makespan;
    expectEqual(`${label} utilisation`, findRow(label)?.summary[0], `${(100 * expected).toFixed(1)}% busy`);
  };
  const checkSpacing = () =>
    readRows().forEach((row, index, rows) => expectTrue(`${row.label} is legible`, !index || row.box.top - rows[index - 1].box.top >= 12));
  const nodes = Array.from({length: 8}, (_, index) => `n${index}`);
  for (const node of nodes) {
    checkUtilisation(node, ({name}) => name.startsWith(`${node}.`));
    checkUtilisation(`${node}.gpu0`, ({name}) => name === `${node}.gpu0`);
    checkUtilisation(`${node}: 15 CPUs`, ({name}) => name.startsWith(`${node}.cpu`));
  }
  checkSpacing();
  expectEqual("a collapsed group's member", findRow("n3.cpu4"), undefined);
  clickButton("n3: 15 CPUs");
  checkUtilisation("n3.cpu4", ({name}) => name === "n3.cpu4");
  clickButton("n3");
  expectEqual("a collapsed node's rows", readRows().filter((row) => row.label.includes("n3")).length, 1);
  clickButton("Collapse all");
  expectEqual("all collapsed", readRows().map((row) => row.label), ["critical path", ...nodes, "power"]);
  searchTask(trace.tasks.find((task) => trace.workers[task.worker].name === "n5.cpu2").name);
  expectTrue("a selection expands its groups", findRow("n5.cpu2"));
  clickButton("Expand all");
  trace.workers.forEach((worker) => checkUtilisation(worker.name, (other) => other === worker));
  checkSpacing();
}

function checkComparison(traces, diffRows) {
  const readTable = (key) =>
    new Map(selectAll(`#${key}-table tr:has(td)`).map(({cells: [name, ...cells]}) => [name.textContent, cells.map((cell) => parseQuantity(cell.textContent))]));
  expectTrue("A is the first trace", getText("#time-use p").startsWith(`A is ${traces[0].run.policy}`));
  const offsets = {"mean duration": 3, bytes: 3};
  for (const row of diffRows.filter(({table, a, b}) => table !== "summary" && (a || b))) {
    const hasColumnsByKind = row.table === "kernels" || row.table === "links";
    const label = (hasColumnsByKind || row.kind === "between" ? row.name : `${row.kind}: ${row.name}`).replace("->", "→");
    [row.a, row.b, row.difference].forEach((expected, column) => {
      const actual = readTable(row.table).get(label)?.[(offsets[row.kind] ?? 0) + column];
      expected === null ? expectEqual(label, actual, NaN) : expectNear(`${row.table} ${row.kind} ${label}`, actual, expected);
    });
  }
  traces.forEach((trace, index) => {
    const tasks = trace.tasks.filter((task) => task.kernel === "gemm" && trace.workers[task.worker].kind === "cuda");
    const cells = readTable("kernels").get("gemm on cuda");
    expectEqual("gemm count", cells[index], tasks.length);
    expectNear("gemm mean", cells[3 + index], sumValues(tasks.map((task) => task.end - task.start)) / tasks.length);
  });

  // No mark of the critical path touches a bar of a transfer.
  const parsePath = (path, pattern) => [...path.getAttribute("d").matchAll(pattern)].map((match) => match.slice(1).map(Number));
  const bars = selectAll(".gantt path")
    .filter((path) => theme.transferColours.includes(path.getAttribute("fill")))
    .flatMap((path) => parsePath(path, /M[\d.]+ ([\d.]+)h[\d.]+v([\d.]+)/g));
  const marks = selectAll(".gantt .critical").flatMap((path) =>
    parsePath(path, /M[\d.]+ ([\d.]+)H/g).map(([y]) => [y, path.getAttribute("stroke-width") / 2]),
  );
  expectTrue("transfers and the path are drawn", bars.length > 10 && marks.length > 10);
  expectTrue("the path covers no transfer", marks.every(([y, radius]) => bars.every(([top, height]) => !computeOverlap(y - radius, y + radius, top, top + height))));

  for (const table of selectAll("details")) table.open = table.id !== "kernels-table";
  for (const select of selectAll("select")) {
    for (const index of [0, select.selectedIndex]) {
      select.selectedIndex = index;
      select.dispatchEvent(new Event("change", {bubbles: true}));
    }
  }
  expectTrue("there is a table outside the timeline", document.querySelector("#comparison details"));
  selectAll("details").forEach((table) => expectEqual(`table ${table.id} is open`, table.open, table.id !== "kernels-table"));
}

// `wide` fails at 1, and runs on both cores from the repair at 2.5 until 6.5. `single` is released at 3, and ends at 8.5.
function checkFeatures([trace]) {
  const readTooltip = (label, time) => {
    pointAt("pointermove", label, time / trace.run.makespan);
    return getText("#tip");
  };
  expectEqual("makespan", trace.run.makespan, 8.5);
  for (const label of ["cpu0", "cpu1"]) {
    expectEqual("attempt", readTooltip(label, 0.5), "wide (failed attempt)\ntask on 2 cores: cpu0, cpu1\n0 to 1 s (1 s)");
    expectEqual("outage", readTooltip(label, 2), `${label} is down\n1 s to 2.5 s (1.5 s)`);
    expectEqual("execution", readTooltip(label, 4), "wide\ntask on 2 cores: cpu0, cpu1\n2.5 s to 6.5 s (4 s)");
  }
  expectEqual("utilisation", findRow("2 workers").summary, [`${((100 * (2 + 8 + 1 + 2)) / 17).toFixed(1)}% busy`]);
  expectEqual("RAM", findRow("tasks in ram").summary, ["peak 1 of 4 KiB"]);
  expectEqual("jobs", findRow("jobs in system").summary, ["peak 2", "2 releases"]);
  expectEqual("flow times", ["early", "late"].map((job) => findRow(job).summary[0]), ["flow time 7.5 s", "flow time 5.5 s"]);
  expectEqual("power", findRow("power").summary, ["peak 30 W", `${30 * 6 + 1 * 1.5 + 20 * 1} J in total`]);
  expectTrue("power while down", readTooltip("power", 2).startsWith("power: 1 W"));

  searchTask("wide");
  expectEqual("wait", readFields("waits"), [["its worker was down", "1.5 s"]]);
  expectEqual("reason", getText("#inspector .reason"), `The policy's reason: ${trace.tasks[0].reason}`);
  document.querySelector("#inspector .executions button").click();
  expectEqual("failure", [readField("times", "failed"), getText("#inspector .badge")], ["1 s", "critical: step 1 of 3"]);
  expectEqual("the attempt's reason", getText("#inspector .reason"), `The policy's reason: ${trace.attempts[0].reason}`);
  searchTask("single");
  expectEqual("release", [readField("times", "job"), readField("times", "released")], ["late", "3 s"]);
  expectEqual("wait for cores", readFields("waits"), [["its worker ran other tasks", "3.5 s"]]);
  selectAll("#timeline label").find((label) => label.textContent.includes("by job")).click();
  expectTrue("legend", selectAll(".gantt text").filter((text) => text.textContent === "late").length === 2);
}
