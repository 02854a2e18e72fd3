// The opacity curve, drawn over the field's histogram and its colour bar.
const [WIDTH, HEIGHT, EDGE, BAR] = [300, 110, 7, 12];
const KEY_STEP = 0.025;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };

const x = (share) => EDGE + share * (WIDTH - 2 * EDGE);
const y = (share) => EDGE + (1 - share) * (HEIGHT - EDGE);
const clamp = (value, low = 0, high = 1) => Math.min(Math.max(value, low), high);

function shape(tag, attributes) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return node;
}

export function render({ model, el }) {
  const svg = shape("svg", { class: "opacity", viewBox: `0 0 ${WIDTH} ${HEIGHT + EDGE + BAR + 1}`, role: "group", "aria-label": model.label });
  const [backdrop, curve, handles] = [shape("g", {}), shape("polyline", {}), shape("g", {})];
  svg.append(backdrop, curve, handles);
  el.append(svg);
  const input = confevi.input(model, drawCurve);
  let dragged = null;

  function drawBackdrop() {
    const heights = model.counts.map(Math.log1p); // most voxels are background, which would hide the rest
    const tallest = Math.max(...heights, 1);
    const strip = (index, count) => ({ x: x(index / count), width: (WIDTH - 2 * EDGE) / count + 0.4 });
    const bars = heights.map((h, i) => shape("rect", { ...strip(i, heights.length), y: y(h / tallest), height: y(0) - y(h / tallest), class: "count" }));
    const colours = model.colours.map((fill, i) => shape("rect", { ...strip(i, model.colours.length), y: y(0) + EDGE, height: BAR, fill }));
    backdrop.replaceChildren(...bars, ...colours);
  }

  function drawCurve() {
    const points = model.disabled ? [] : input.value;
    const line = points.length ? [[0, points[0][1]], ...points, [1, points.at(-1)[1]]] : [];
    curve.setAttribute("points", line.map(([at, opacity]) => `${x(at)},${y(opacity)}`).join(" "));
    while (handles.children.length > points.length) handles.lastChild.remove();
    while (handles.children.length < points.length) handles.append(shape("circle", { r: 4, tabindex: 0, role: "slider" }));
    points.forEach(([at, opacity], index) => {
      const settings = { cx: x(at), cy: y(opacity), "aria-label": `Opacity point ${index + 1}`, "aria-valuenow": Math.round(100 * opacity) };
      for (const [name, value] of Object.entries(settings)) handles.children[index].setAttribute(name, value);
    });
  }

  function place(event) {
    const at = new DOMPoint(event.clientX, event.clientY).matrixTransform(svg.getScreenCTM().inverse());
    return [clamp((at.x - x(0)) / (x(1) - x(0))), clamp((at.y - y(0)) / (y(1) - y(0)))];
  }

  function move(index, [at, opacity]) {
    const [before, after] = [input.value[index - 1]?.[0] ?? -1, input.value[index + 1]?.[0] ?? 2];
    const margin = Math.min(1e-3, (after - before) / 2);
    input.value = input.value.with(index, [clamp(clamp(at, before + margin, after - margin)), clamp(opacity)]);
  }

  const indexOf = (event) => [...handles.children].indexOf(event.target);
  const remove = (index) => index >= 0 && input.value.length > 2 && (input.value = input.value.toSpliced(index, 1));
  svg.onpointerdown = (event) => {
    if (model.disabled) return;
    dragged = indexOf(event);
    if (dragged < 0) {
      const point = place(event);
      dragged = input.value.filter(([at]) => at < point[0]).length;
      input.value = input.value.toSpliced(dragged, 0, point);
    }
    handles.children[dragged].setPointerCapture(event.pointerId);
  };
  svg.addEventListener("pointermove", (event) => dragged !== null && move(dragged, place(event)));
  svg.onpointerup = svg.onpointercancel = () => (dragged = null);
  svg.ondblclick = (event) => remove(indexOf(event));
  svg.onkeydown = (event) => {
    const [index, step] = [indexOf(event), ARROWS[event.key]];
    if (step) move(index, input.value[index].map((value, i) => value + KEY_STEP * step[i]));
    else if (event.key === "Delete" || event.key === "Backspace") remove(index);
    else return;
    event.preventDefault();
  };
  model.on(["counts", "colours"], drawBackdrop);
  model.on("disabled", drawCurve);
  drawBackdrop();
  drawCurve();
}
