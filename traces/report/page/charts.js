// Shows the figures that compare policies. schedlab draws them, and embeds them as SVG text.

const summary = parseEmbeddedJson(document.getElementById("summary"));

function parseFigure(text) {
  const figure = document.adoptNode(new DOMParser().parseFromString(text, "image/svg+xml").documentElement);
  for (const title of figure.querySelectorAll("title")) {
    // The page's tooltip replaces the browser's, which appears only after a delay. A saved figure needs neither.
    title.parentNode.addEventListener("pointermove", (event) => showTooltip(event, title.textContent));
    title.parentNode.addEventListener("pointerleave", (event) => showTooltip(event, null));
    title.remove();
  }
  return figure;
}

function addChartSection({id, title, caseTitle, cases, initialCase, notes}) {
  const views = [...new Set(cases.flatMap((item) => Object.keys(item.figures)))];
  const dropdowns = [
    makeDropdown(caseTitle, cases.map((item) => [item.label, item]), initialCase),
    makeDropdown("Show", views.map((view) => [view, view])),
  ];
  const table = html("table");
  const details = html("details", {}, html("summary", {}, `As a table, with ${summary.confidence} intervals`), table);
  addSection(id, title, dropdowns, (item, view) => {
    const makeRow = (cells, index) => html("tr", {}, cells.map((cell) => html(index ? "td" : "th", {}, cell)));
    table.replaceChildren(...(item.table ?? []).map(makeRow));
    const figure = item.figures[view] ? parseFigure(item.figures[view]) : html("p", {}, "This case has no such figure.");
    return [figure, item.table && details, notes.map((note) => html("p", {}, note))];
  });
}

// The comparison precedes the timeline, and all other figures follow it.
const isOpeningSection = (section) => section.id === "comparison";
const addOpeningSections = () => summary.sections.filter(isOpeningSection).forEach(addChartSection);
const addClosingSections = () =>
  summary.sections.filter((section) => !isOpeningSection(section)).forEach(addChartSection);
