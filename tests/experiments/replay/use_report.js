// report_test.cpp appends this script to a report. It drives the page with pointer and wheel events, and logs its
// observations.
(async () => {
  const logObservation = (key, value) => console.log(`seen ${key}=${value};`);
  const waitForRedraw = () => new Promise((done) => setTimeout(done, 50));
  const getChart = () => document.querySelector("#timeline svg");
  const getTextElements = () => [...getChart().querySelectorAll("text")];
  const getAxisLabels = () =>
    getTextElements()
      .slice(-12)
      .map((text) => text.textContent)
      .join();
  const sendEvent = (EventType, type, {x, y}, options = {}) =>
    document
      .elementFromPoint(x, y)
      .dispatchEvent(new EventType(type, {clientX: x, clientY: y, bubbles: true, cancelable: true, ...options}));

  logObservation(
    "sections",
    [...document.querySelectorAll("section")].map((section) => section.id),
  );
  getChart().scrollIntoView();
  const row = getTextElements()
    .find((text) => text.textContent === "P1")
    .getBoundingClientRect();
  const point = {x: getChart().getBoundingClientRect().left + GANTT.left + 6, y: row.top + row.height / 2};
  sendEvent(PointerEvent, "pointermove", point);
  const tip = document.getElementById("tip");
  logObservation("tip", tip.hidden ? "" : tip.textContent.replaceAll("\n", "|"));

  const initialAxis = getAxisLabels();
  sendEvent(WheelEvent, "wheel", point, {deltaY: -700});
  await waitForRedraw();
  const zoomed = getAxisLabels();
  logObservation("zoomed", zoomed !== initialAxis);
  logObservation(
    "labelled",
    getTextElements().some((text) => text.textContent === "</script><b>"),
  );

  let saved;
  window.Blob = class extends Blob {
    // Reading a blob takes real time, which the browser's virtual clock would skip.
    constructor(parts, options) {
      super(parts, options);
      saved = parts.join("");
    }
  };
  HTMLAnchorElement.prototype.click = () => {};
  const figures = [];
  for (const button of document.querySelectorAll("button.save")) {
    button.click();
    const figure = new DOMParser().parseFromString(saved, "image/svg+xml");
    figures.push(!figure.querySelector("parsererror") && figure.querySelectorAll("text").length > 5);
  }
  logObservation("saved", figures);

  sendEvent(PointerEvent, "pointerdown", {...point, x: point.x + 600}, {buttons: 1});
  sendEvent(PointerEvent, "pointermove", point, {buttons: 1});
  await waitForRedraw();
  logObservation("panned", getAxisLabels() !== zoomed);
  sendEvent(MouseEvent, "dblclick", point);
  await waitForRedraw();
  logObservation("reset", getAxisLabels() === initialAxis);

  for (const select of document.querySelectorAll("select")) {
    for (const option of select.options) {
      option.selected = true;
      select.dispatchEvent(new Event("change", {bubbles: true}));
      if (/NaN|undefined|Infinity/.test(document.querySelector("main").innerHTML))
        console.error(`broken: ${option.text}`);
    }
  }
  logObservation("markup", document.querySelectorAll("b").length);
  logObservation("prediction", document.querySelector("#prediction text")?.textContent);
})();
