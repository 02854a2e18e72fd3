const STEPS = 200;

// A decimal comma is read as one, but for "1,000", which could be either.
function parse(text, units) {
  const typed = text.trim().replace("−", "-");
  const bare = units && typed.endsWith(units) ? typed.slice(0, -units.length).trim() : typed;
  if (/^[-+]?[1-9]\d{0,2},\d{3}$/.test(bare)) return { problem: `“${bare}” is ambiguous. Use a point for decimals, and no commas.` };
  const value = /^[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?$/i.test(bare) ? Number(bare.replace(",", ".")) : NaN;
  return Number.isFinite(value) ? { value } : { problem: `“${text.trim()}” is not a number. Type one such as 0.5 or 2e-3.` };
}

export function render({ model, el }) {
  el.classList.add("slider");
  el.classList.toggle("inline", model.inline);
  el.innerHTML = `<label for="box"></label><span class="typed"><input id="box" type="text" inputmode="decimal"
    autocomplete="off" spellcheck="false"><span class="units"></span></span><input type="range" min="0"><p></p>`;
  const [label, box, units, range, remark] = ["label", "#box", ".units", "[type=range]", "p"].map((s) => el.querySelector(s));
  const input = confevi.input(model, show);
  const warp = (value) => (model.log ? Math.log(value) : value);
  const ends = () => (model.stops.length ? [model.stops[0], model.stops.at(-1)] : [model.start, model.end]);

  // Enough digits to tell neighbouring steps apart, even in a narrow range far from zero.
  function digits(value) {
    const step = model.log ? (value * Math.log(model.end / model.start)) / STEPS : (model.end - model.start) / STEPS;
    const count = Math.floor(Math.log10(Math.abs(value))) - Math.floor(Math.log10(Math.abs(step))) + 1;
    return Number.isFinite(count) ? Math.min(Math.max(count, 1), 15) : 4;
  }

  function valueAt(position) {
    if (model.stops.length) return model.stops[position];
    if (position === 0 || position === STEPS) return position ? model.end : model.start;
    const between = warp(model.start) + ((warp(model.end) - warp(model.start)) * position) / STEPS;
    const value = model.log ? Math.exp(between) : between;
    return Math.abs(value) < 1e-9 * (model.end - model.start) && !model.log ? 0 : Number(value.toPrecision(digits(value)));
  }

  function positionOf(value) {
    if (model.stops.length) return model.stops.filter((stop) => stop < value - 1e-12).length;
    return Math.round((STEPS * (warp(value) - warp(model.start))) / (warp(model.end) - warp(model.start))) || 0;
  }

  let typed = null;
  function show() {
    const [value, [low, high]] = [input.value, ends()];
    const say = (number) => confevi.spell(number * model.factor, number === typed ? 12 : Math.max(digits(number), 4));
    const outside = model.beyond && (value < low || value > high);
    label.textContent = label.title = range.ariaLabel = model.label;
    label.ariaDescription = range.ariaDescription = model.hint;
    units.textContent = model.units;
    range.max = model.stops.length ? model.stops.length - 1 : STEPS;
    range.value = positionOf(value);
    range.disabled = box.disabled = model.disabled;
    range.title = `${say(low)} to ${say(high)} ${model.units}`;
    range.ariaValueText = `${say(value)} ${model.units}`.trim();
    range.style.setProperty("--filled", range.value / range.max || 0);
    box.value = say(value);
    remark.textContent = outside ? `${model.beyond}, ${say(low)} to ${say(high)}` : model.hint;
    el.dataset.state = outside ? "outside" : "";
  }

  range.oninput = () => (input.value = valueAt(range.valueAsNumber));
  box.onfocus = () => box.select();
  box.addEventListener("keydown", (event) => event.key === "Escape" && show());
  box.onchange = () => {
    const { value, problem } = parse(box.value, model.units);
    if (!problem) input.value = typed = model.factor === 1 ? value : Number((value / model.factor).toPrecision(12));
    show();
    if (problem) [remark.textContent, el.dataset.state] = [problem, "refused"];
  };
  model.on(["start", "end", "log", "stops", "units", "label", "hint", "disabled"], show);
  show();
}
