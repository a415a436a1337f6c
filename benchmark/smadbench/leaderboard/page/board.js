const all = (selector, within = document) => [...within.querySelectorAll(selector)];

for (const button of all("thead button")) {
  button.addEventListener("click", () => {
    const heading = button.parentElement;
    const table = heading.closest("table");
    const sign = heading.ariaSort === "ascending" ? -1 : 1;
    all("thead th", table).forEach((other) => other.removeAttribute("aria-sort"));
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const rows = all("tbody tr", table).sort((one, other) => {
      const [a, b] = [one, other].map((row) => row.cells[heading.cellIndex]);
      const [x, y] = [a, b].map((cell) => Number(cell.dataset.order ?? cell.textContent));
      if (isNaN(x) && isNaN(y)) return sign * a.textContent.localeCompare(b.textContent);
      return isNaN(x) - isNaN(y) || sign * (x - y);
    });
    table.tBodies[0].append(...rows);
  });
}

document.querySelector("#filter").addEventListener("input", ({ target }) => {
  const words = target.value.toLowerCase().split(/\s+/);
  for (const item of all("[data-names]")) {
    item.hidden = !words.every((word) => item.dataset.names.toLowerCase().includes(word));
  }
});

for (const link of all("tbody a")) {
  link.addEventListener("click", () => {
    document.getElementById(link.hash.slice(1)).closest("details").open = true;
  });
}

for (const figure of all(".det")) {
  const plot = figure.querySelector(".plot");
  const slider = figure.querySelector("[type=range]");
  const ticks = JSON.parse(slider.dataset.ticks);
  const items = all(".legend li", figure);
  const lines = all("polyline", plot);
  const draw = () => {
    const [macer, place] = ticks[slider.value];
    figure.querySelector("output").textContent = `${macer}%`;
    slider.setAttribute("aria-valuetext", `${macer}%`);
    plot.querySelector(".cursor").setAttribute("transform", `translate(${place})`);
    lines.forEach((line, at) => {
      line.style.display = items[at].querySelector("input").checked ? "" : "none";
      items[at].querySelector("b").textContent = `${line.dataset.rates.split(" ")[slider.value]}%`;
    });
  };
  figure.addEventListener("input", draw);
  plot.addEventListener("pointermove", ({ clientX, clientY }) => {
    const { x } = new DOMPoint(clientX, clientY).matrixTransform(plot.getScreenCTM().inverse());
    const gaps = ticks.map(([, place]) => Math.abs(place - x));
    slider.value = gaps.indexOf(Math.min(...gaps));
    draw();
  });
  draw();
}
