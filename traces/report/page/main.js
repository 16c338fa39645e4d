// Adds each figure for which the results have data.

const makeOptions = (items, name) => items.map((item) => [name(item), item]);

populateElement(document.querySelector("main"), {}, [
  html("h1", {}, "schedlab report"),
  html("p", {}, summary.description),
  summary.notes.map((note) => html("p", {class: "note"}, note)),
]);

addOpeningSections();
if (runs.length) {
  // The initial view compares a slower run with the best run of the largest case whose tasks are distinguishable.
  const legible = runs.filter((run) => run.tasks <= 1000 && run.backend === runs[0].backend);
  const first = legible.reduce((best, run) => (run.tasks > best.tasks ? run : best), legible[0] ?? runs[0]);
  const formatRunName = (run) => `${run.label}: ${formatSeconds(run.makespan)}`;
  const sameCaseRuns = runs.filter(
    (run) => run !== first && run.workload === first.workload && run.machine === first.machine,
  );
  const isComparable = (run) =>
    run.backend === first.backend && run.seed === first.seed && run.makespan < 2 * first.makespan;
  const second =
    runs.length === 2 ? runs.find((run) => run !== first) : (sameCaseRuns.findLast(isComparable) ?? sameCaseRuns[0]);
  addTimeline([
    makeDropdown("Run", makeOptions(runs, formatRunName), runs.indexOf(first)),
    makeDropdown(
      "Against",
      [["nothing", null], ...makeOptions(runs.length > 1 ? runs : [], formatRunName)],
      runs.indexOf(second) + 1
    ),
  ]);
}
addClosingSections();
