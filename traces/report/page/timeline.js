// The state of the timeline: the shown runs, the view, the expanded groups and the selection.

class Timeline {
  show = {transfers: true, memory: true, path: true};
  colourByJob = false;
  expandedGroups = new Map(); // The user's choices by label, which apply to all runs.
  chartContainer = html("div", {class: "gantt", tabindex: 0, role: "group", "aria-label": "Timeline"});
  toggleContainer = html("div", {class: "toggles"});
  inspector = html("div", {id: "inspector", "aria-live": "polite", hidden: ""});

  showRuns(shown) {
    this.shown = shown;
    this.fullDuration = findMax(shown.map((run) => run.makespan)) || 1;
    this.view = {low: 0, high: this.fullDuration};
    this.setSelection(shown.includes(this.selection?.run) ? this.selection : undefined);
    this.setColours(this.colourByJob);
  }

  setColours(colourByJob) {
    this.colourByJob = colourByJob;
    this.legendEntries = assignColours(this.shown, colourByJob && this.shown.some((run) => run.jobs.length));
    this.setShownRows({});
  }

  setShownRows(changes) {
    Object.assign(this.show, changes);
    this.trees = this.shown.map((run) => makeRowTree(run, this.show));
    this.layOut();
  }

  // Applies a change of the selection or of the expanded groups. A group that contains the selection is expanded.
  layOut() {
    this.panels = this.shown.map((run, index) => {
      const {selection} = this;
      const isSelected = (row) => selection?.run === run && containsItem(run, row, selection.item);
      const isExpanded = (row) => (this.expandedGroups.get(row.label) ?? row.isInitiallyExpanded) || isSelected(row);
      const twin = selection?.task === undefined ? -1 : findTwin(selection.run, run, selection.task);
      return {
        run,
        rows: listVisibleRows(this.trees[index], isExpanded),
        selection: selection?.run === run ? selection : twin >= 0 && {item: twin, related: []},
      };
    });
    this.draw();
    this.placeToggles();
  }

  draw() {
    this.pendingRedraw = clearTimeout(this.pendingRedraw);
    this.chart = drawGanttChart(this.panels, this.legendEntries, this.view, this.show);
    this.chartContainer.replaceChildren(this.chart.element);
  }

  // Covers the label of each group with a button, because the SVG takes no events.
  placeToggles() {
    const focusedKey = this.toggleContainer.contains(document.activeElement) && document.activeElement.dataset.key;
    const toPercent = (y) => `${(100 * y) / this.chart.height}%`;
    const buttons = this.chart.rows.filter((row) => row.children).map((row) =>
      html("button", {
        "aria-label": row.label,
        "aria-expanded": row.expanded,
        "data-key": `${this.shown.indexOf(row.run)} ${row.label}`,
        style: `top: ${toPercent(row.top - 1)}; height: ${toPercent(row.height + 2)}; width: ${(100 * GANTT.left) / WIDTH}%`,
        click: () => this.toggleGroup(row),
      }),
    );
    populateElement(this.toggleContainer, {}, [this.toggleContainer.replaceChildren(), buttons]);
    buttons.find((button) => button.dataset.key === focusedKey)?.focus({preventScroll: true});
  }

  toggleGroup(row) {
    this.expandedGroups.set(row.label, !row.expanded);
    if (row.expanded && this.selection && containsItem(this.selection.run, row, this.selection.item)) this.setSelection();
    this.layOut();
  }

  setAllGroups(expanded) {
    for (const row of this.trees.flatMap((tree) => listVisibleRows(tree, () => true))) {
      if (row.children) this.expandedGroups.set(row.label, expanded);
    }
    if (!expanded) this.setSelection();
    this.layOut();
  }

  moveTo(low, span) {
    low = Math.max(0, Math.min(low, this.fullDuration - span));
    this.view = {low, high: low + span};
    this.pendingRedraw ??= setTimeout(() => this.draw());
  }

  getSpan = () => this.view.high - this.view.low;
  clampSpan = (span) => Math.max(this.fullDuration * 1e-7, Math.min(this.fullDuration, span));

  zoom(factor, centre = (this.view.low + this.view.high) / 2) {
    const span = this.clampSpan(this.getSpan() * factor);
    this.moveTo(centre - ((centre - this.view.low) * span) / this.getSpan(), span);
  }

  setSelection(selection) {
    const hadFocus = this.inspector.contains(document.activeElement);
    this.selection = selection;
    this.inspector.hidden = !selection;
    this.inspector.replaceChildren();
    if (selection) {
      const otherRun = this.shown.find((run) => run !== selection.run);
      populateElement(this.inspector, {}, drawInspector(selection, otherRun, (run, item) => this.revealItem(run, item)));
    }
    if (hadFocus) this.chartContainer.focus({preventScroll: true});
  }

  // An undefined `item` clears the selection.
  selectItem(run, item) {
    this.setSelection(item === undefined ? undefined : inspectItem(run, item));
    this.layOut();
  }

  // Selects `item`, and zooms, pans and scrolls as far as it takes to see it.
  revealItem(run, item) {
    const [start, end] = [run.starts[item], run.ends[item]];
    const isTooNarrow = end > start && end - start < this.getSpan() / 400;
    if (isTooNarrow || start < this.view.low || end > this.view.high) {
      const span = this.clampSpan(isTooNarrow ? 100 * (end - start) : Math.max(this.getSpan(), 1.5 * (end - start)));
      this.moveTo((start + end - span) / 2, span);
    }
    this.selectItem(run, item);
    const outline = [...this.chart.element.querySelectorAll(".selected")].findLast((box) => box.dataset.run === run.id);
    if (!outline) return;
    const {top, bottom} = outline.getBoundingClientRect();
    const visibleTop = this.toolbar.offsetHeight + 20;
    const visibleBottom = innerHeight - this.inspector.offsetHeight - 20;
    scrollBy(0, top < visibleTop ? top - visibleTop : Math.max(0, bottom - visibleBottom));
  }

  getActiveRun = () => this.selection?.run ?? this.shown[0];

  stepAlongPath(direction, from = this.selection?.item) {
    this.revealItem(this.getActiveRun(), findPathNeighbour(this.getActiveRun(), from, direction));
  }
}
