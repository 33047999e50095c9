// Draws the timeline's heat map and axis, and shows the period that the reader chooses.
// Users' text reaches the page only through textContent.
"use strict";

const byId = (id) => document.getElementById(id);
const periods = JSON.parse(byId("data").textContent);
const columns = Array.from(byId("columns").children, (name) => name.textContent);
const ROW_PIXELS = 9; // The last of a row's pixels is left clear, as a rule.
const MOST_PIXELS = 16000; // Browsers refuse a canvas with a much longer side.
const LABEL_WIDTH = 120;
let chosen = 0;

function element(tag, text, className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

function drawHeatMap() {
  const canvas = byId("heat");
  const pitch = Math.min(ROW_PIXELS, MOST_PIXELS / columns.length);
  const height = pitch === ROW_PIXELS ? pitch - 1 : pitch;
  canvas.width = Math.min(periods.length, MOST_PIXELS);
  canvas.height = pitch * columns.length;
  const style = getComputedStyle(canvas);
  const [calm, alarm] = ["--s", "--alarm"].map((name) => style.getPropertyValue(name));
  const pen = canvas.getContext("2d");
  pen.scale(canvas.width / periods.length, 1);
  periods.forEach((period, x) => {
    const failing = new Set(period.failing);
    period.gaps.forEach((gap, y) => {
      const share = Math.max(gap, 0) / 100;
      pen.fillStyle = failing.has(y) ? alarm : calm;
      if (failing.has(y)) pen.globalAlpha = 0.5 + share / 2;
      else pen.globalAlpha = gap < 0 ? 0 : 0.06 + 0.94 * share;
      pen.fillRect(x, y * pitch, 1, height);
    });
  });
}

function drawAxis() {
  const axis = byId("axis");
  const periodWidth = axis.clientWidth / periods.length;
  const step = Math.max(1, Math.ceil(LABEL_WIDTH / periodWidth));
  axis.replaceChildren();
  for (let place = 0; place < periods.length; place += step) {
    if (place && (periods.length - place) * periodWidth < LABEL_WIDTH * 0.6) break;
    const tick = element("span", periods[place].label);
    tick.style.left = `${place * periodWidth}px`;
    axis.append(tick);
  }
}

function findingItem(finding) {
  const item = element("li", "", finding.fails ? "fails" : "");
  item.append(element("b", finding.kind), element("div", finding.text));
  return item;
}

function largestGaps(period) {
  const named = period.gaps.map((gap, place) => ({ gap, name: columns[place] }));
  const largest = named.filter(({ gap }) => gap > 0).sort((a, b) => b.gap - a.gap).slice(0, 5);
  const words = largest.map(({ gap, name }) => `${name} ${(gap / 100).toFixed(2)}`);
  return words.length ? `Largest net gaps: ${words.join(", ")}.` : "";
}

function choose(place) {
  chosen = Math.max(0, Math.min(periods.length - 1, place));
  const period = periods[chosen];
  byId("plot").style.setProperty("--chosen", chosen);
  byId("label").textContent = period.label;
  byId("verdict").textContent =
    period.verdict + (period.rows ? ` (${period.rows.toLocaleString("en")} rows)` : "");
  byId("verdict").className = period.alarm ? "alarm" : "";
  byId("grounds").textContent = period.grounds;
  byId("statistics").hidden = !period.grounds;
  for (const id of ["performance", "remarks"]) {
    byId(id).replaceChildren(...period[id].map((sentence) => element("p", sentence)));
  }
  byId("findings").replaceChildren(...period.findings.map(findingItem));
  if (period.more) byId("findings").append(element("li", `and ${period.more} more`, "soft"));
  byId("gaps").textContent = largestGaps(period);
}

// Chooses a period, and scrolls sideways to it if it is out of sight.
function goTo(place) {
  choose(place);
  const scroller = byId("scroller");
  const x = (byId("heat").clientWidth * (chosen + 0.5)) / periods.length;
  const visible = scroller.clientWidth - byId("columns").offsetWidth;
  if (x < scroller.scrollLeft || x > scroller.scrollLeft + visible) {
    scroller.scrollLeft = x - visible / 2;
  }
}

for (const area of document.querySelectorAll(".periods")) {
  area.addEventListener("click", (event) => {
    const box = area.getBoundingClientRect();
    choose(Math.floor((periods.length * (event.clientX - box.left)) / box.width));
    byId("label").scrollIntoView({ block: "nearest" });
  });
}
for (const button of document.querySelectorAll("[data-period]")) {
  button.addEventListener("click", () => {
    goTo(Number(button.dataset.period));
    byId("label").scrollIntoView({ block: "nearest" });
  });
}
byId("earlier").addEventListener("click", () => goTo(chosen - 1));
byId("later").addEventListener("click", () => goTo(chosen + 1));
addEventListener("keydown", (event) => {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (step && !event.altKey && !event.metaKey) goTo(chosen + step);
});
addEventListener("resize", drawAxis);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawHeatMap);

drawHeatMap();
drawAxis();
goTo(periods.length - 1);
