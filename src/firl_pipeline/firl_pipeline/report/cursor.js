// Pointing at a time marks it in every chart, and shows on the map where the robot was then.
const { end, places } = JSON.parse(document.getElementById("places").textContent);

function addMark(marks, tag) {
  const mark = marks.appendChild(document.createElementNS(marks.namespaceURI, tag));
  mark.setAttribute("class", "cursor");
  return mark;
}

const robot = addMark(document.querySelector(".ground .marks"), "circle");
const charts = [...document.querySelectorAll(".time")];
const rules = charts.map((chart) => addMark(chart.querySelector(".marks"), "path"));

for (const chart of charts) {
  const readout = chart.querySelector(".label.end");
  chart.addEventListener("pointermove", (event) => {
    const paper = chart.querySelector(".paper");
    const box = paper.getBoundingClientRect();
    const share = Math.min(Math.max((event.clientX - box.left) / box.width, 0), 1);
    const { width, height } = paper.getBBox();
    for (const rule of rules) rule.setAttribute("d", `M${share * width} 0v${height}`);
    readout.textContent = `time (s): ${(share * end).toFixed(1)}`;
    const place = places[Math.round(share * (places.length - 1))];
    if (!place) return;
    for (const [name, value] of [["cx", place[0]], ["cy", place[1]], ["r", 6]]) {
      robot.setAttribute(name, value);
    }
  });
  chart.addEventListener("pointerleave", () => (readout.textContent = "time (s)"));
}
