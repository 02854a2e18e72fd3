export function render({ model, el }) {
  Object.assign(el, { className: model.multiple ? "chips" : "segments", role: "group", ariaLabel: model.label });
  const input = confevi.input(model, mark);
  const chosen = (key) => (model.multiple ? input.value.includes(key) : input.value === key);

  function press(key) {
    if (!model.multiple) input.value = key;
    else input.value = chosen(key) ? input.value.filter((other) => other !== key) : [...input.value, key];
  }

  function mark() {
    model.options.forEach(({ key, enabled }, index) => {
      const button = el.children[index];
      if (button) Object.assign(button, { ariaPressed: String(chosen(key)), disabled: model.disabled || !enabled });
    });
  }

  function fill() {
    const button = ({ key, label, hint }) =>
      Object.assign(document.createElement("button"), { textContent: label, ariaDescription: hint, onclick: () => press(key) });
    el.replaceChildren(...model.options.map(button));
    mark();
  }

  model.on("options", fill);
  model.on("disabled", mark);
  fill();
}
