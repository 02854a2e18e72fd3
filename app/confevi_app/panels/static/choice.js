export function render({ model, el }) {
  Object.assign(el, { className: model.multiple ? "chips" : "segments", role: "group", ariaLabel: model.label });
  const chosen = (key) => (model.multiple ? model.value.includes(key) : model.value === key);

  function press(key) {
    if (!model.multiple) model.value = key;
    else model.value = chosen(key) ? model.value.filter((other) => other !== key) : [...model.value, key];
  }

  function mark() {
    model.options.forEach(({ key, enabled }, index) => {
      const button = el.children[index];
      if (button) Object.assign(button, { ariaPressed: String(chosen(key)), disabled: model.disabled || !enabled });
    });
  }

  function fill() {
    const button = ({ key, label, hint }) =>
      Object.assign(document.createElement("button"), { textContent: label, title: hint, onclick: () => press(key) });
    el.replaceChildren(...model.options.map(button));
    mark();
  }

  model.on("options", fill);
  model.on(["value", "disabled"], mark);
  fill();
}
