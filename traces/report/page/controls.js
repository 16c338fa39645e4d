// The timeline section: its controls, and its pointer and keyboard input.

function addPointerInput(timeline) {
  const container = timeline.chartContainer;
  const locatePointer = (event) => {
    const frame = container.getBoundingClientRect();
    const [x, y] = [event.clientX - frame.left, event.clientY - frame.top].map((at) => (at * WIDTH) / frame.width);
    const perColumn = timeline.getSpan() / (GANTT.right - GANTT.left);
    const isInside = x >= GANTT.left && x <= GANTT.right;
    const row = isInside && timeline.chart.rows.find(({top, height}) => y >= top && y <= top + height);
    return {x, y, perColumn, isInside, row, time: timeline.view.low + (x - GANTT.left) * perColumn};
  };
  const onWheel = (event) => {
    const at = locatePointer(event);
    // The page keeps scrolling if the chart is fully zoomed out.
    if (!at.isInside || (event.deltaY > 0 && timeline.getSpan() >= timeline.fullDuration)) return;
    event.preventDefault();
    timeline.zoom(Math.exp(event.deltaY * (event.deltaMode ? 0.08 : 0.003)), at.time);
  };
  container.addEventListener("wheel", onWheel, {passive: false});
  let drag;
  const listeners = {
    pointerdown: (event) => (drag = {x: locatePointer(event).x, low: timeline.view.low}),
    pointerleave: (event) => showTooltip(event, null),
    dblclick: () => timeline.zoom(Infinity),
    pointermove: (event) => {
      const at = locatePointer(event);
      drag = event.buttons ? drag : null;
      if (drag && (drag.hasMoved ||= Math.abs(at.x - drag.x) > 3)) {
        timeline.moveTo(drag.low - (at.x - drag.x) * at.perColumn, timeline.getSpan());
      }
      showTooltip(event, !drag && at.row ? describePoint(at.row, at.y, at.time, 2 * at.perColumn) : null);
    },
    click: (event) => {
      const {row, y, time, perColumn} = locatePointer(event);
      if (drag?.hasMoved || event.detail > 1) return;
      showTooltip(event, null);
      if (row?.children) return timeline.toggleGroup(row);
      timeline.selectItem(row?.run, row?.tracks ? findBar(row, y, time, 2 * perColumn)?.item : undefined);
    },
  };
  populateElement(container, listeners, []);
}

function makeSearchBox(timeline) {
  const status = html("output");
  const showMatch = (step) => {
    const run = timeline.getActiveRun();
    const matches = searchTasks(run, input.value);
    const current = step ? matches.indexOf(timeline.selection?.item) : -1;
    const index = current < 0 ? 0 : (current + step + matches.length) % matches.length;
    status.value = matches.length ? `${index + 1} of ${matches.length.toLocaleString("en")}` : input.value && "no match";
    timeline.revealItem(run, matches[index]);
  };
  const input = html("input", {
    type: "search",
    placeholder: "Find a task  /",
    "aria-label": "Find a task by name",
    input: () => showMatch(0),
    keydown: (event) => {
      if (event.key === "Enter") showMatch(event.shiftKey ? -1 : 1);
      if (event.key === "Escape") {
        event.preventDefault();
        timeline.chartContainer.focus({preventScroll: true});
      }
    },
  });
  return [input, status];
}

// The keys that scroll a page act only while the focus is in `section`.
function addKeyboardInput(timeline, section, searchInput) {
  const pan = (direction) => timeline.moveTo(timeline.view.low + (direction * timeline.getSpan()) / 4, timeline.getSpan());
  const zoom = (factor) => {
    const start = timeline.selection?.run.starts[timeline.selection.item];
    timeline.zoom(factor, start >= timeline.view.low && start <= timeline.view.high ? start : undefined);
  };
  const globalActions = {
    "/": () => searchInput.select(),
    "[": () => timeline.stepAlongPath(-1),
    "]": () => timeline.stepAlongPath(1),
    "+": () => zoom(0.5),
    "=": () => zoom(0.5),
    "-": () => zoom(2),
    0: () => zoom(Infinity),
    Escape: () => timeline.selectItem(),
  };
  const focusedActions = {
    ArrowLeft: (event) => (event.shiftKey ? pan(-1) : timeline.stepAlongPath(-1)),
    ArrowRight: (event) => (event.shiftKey ? pan(1) : timeline.stepAlongPath(1)),
    Home: () => timeline.stepAlongPath(1, null),
    End: () => timeline.stepAlongPath(-1, null),
  };
  document.addEventListener("keydown", (event) => {
    const action = globalActions[event.key] ?? (section.contains(event.target) && focusedActions[event.key]);
    const isShortcut = (event.ctrlKey || event.metaKey || event.altKey) && !event.getModifierState("AltGraph");
    if (!action || isShortcut || event.target.matches?.("input[type=search], select")) return;
    event.preventDefault();
    if (event.key === "/") searchInput.focus();
    action(event);
  });
}

// `dropdowns` select the runs.
function addTimeline(dropdowns) {
  const timeline = new Timeline();
  const breakdown = makeBreakdownSection();
  const makeCheckbox = (title, checked, setValue) => {
    const change = (event) => setValue(event.target.checked);
    return html("label", {}, html("input", {type: "checkbox", change, ...(checked && {checked: ""})}), ` ${title}`);
  };
  const makeRowCheckbox = (key, title) => makeCheckbox(title, true, (value) => timeline.setShownRows({[key]: value}));
  const jobCheckbox = makeCheckbox("colour by job", false, (value) => timeline.setColours(value));
  const makeButton = (text, title, click) => html("button", {title, click}, text);
  const selectRuns = () => {
    const shown = [...new Set(dropdowns.map((item) => item.getValue()))].filter(Boolean).map(loadRun);
    jobCheckbox.hidden = !shown.some((run) => run.jobs.length);
    timeline.showRuns(shown);
    breakdown.showRuns(shown);
  };
  const [searchInput, searchStatus] = makeSearchBox(timeline);
  timeline.toolbar = html(
    "div",
    {class: "controls toolbar"},
    html("span", {class: "search"}, searchInput, searchStatus),
    html(
      "span",
      {},
      "Critical path ",
      makeButton("←", "The previous step: [", () => timeline.stepAlongPath(-1)),
      " ",
      makeButton("→", "The next step: ]", () => timeline.stepAlongPath(1)),
    ),
    makeButton("Expand all", "Show every row", () => timeline.setAllGroups(true)),
    makeButton("Collapse all", "Show one row for each group", () => timeline.setAllGroups(false)),
    makeButton("Zoom in", "Key: +", () => timeline.zoom(0.5)),
    makeButton("Zoom out", "Key: -", () => timeline.zoom(2)),
    makeButton("Whole run", "Key: 0", () => timeline.zoom(Infinity)),
  );
  const section = html(
    "section",
    {id: "timeline"},
    html(
      "div",
      {class: "controls"},
      html("h2", {}, "Timeline"),
      makeRowCheckbox("transfers", "transfers"),
      makeRowCheckbox("memory", "memory"),
      makeRowCheckbox("path", "critical path"),
      jobCheckbox,
      makeSaveButton("timeline", timeline.chartContainer),
    ),
    html("div", {class: "controls", change: selectRuns}, dropdowns),
    timeline.toolbar,
    html("div", {class: "chart"}, timeline.chartContainer, timeline.toggleContainer),
    timeline.inspector,
    html(
      "p",
      {},
      "Click a task or a transfer to see why it waited. Scroll to zoom, and drag to pan. Keys: / finds a task, [ and ] " +
        `or the arrows follow the critical path, + and − zoom, and Esc clears the selection. ${summary.leftOut}`,
    ),
  );
  addPointerInput(timeline);
  addKeyboardInput(timeline, section, searchInput);
  document.querySelector("main").append(section, breakdown.section);
  selectRuns();
}
