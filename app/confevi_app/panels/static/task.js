export function render({ model, el }) {
  el.className = "task";
  el.innerHTML = `<button class="start"></button>
    <div class="running"><span role="status"></span><progress></progress><button>Cancel</button></div>`;
  const [start, running, stage, bar, cancel] = el.querySelectorAll("*");
  start.classList.toggle("primary", model.primary);
  start.onclick = () => model.send_msg("start");
  cancel.onclick = () => {
    cancel.disabled = true;
    model.send_msg("cancel");
  };

  function show() {
    const focused = el.matches(":focus-within");
    Object.assign(start, { textContent: model.label, ariaDescription: model.hint, disabled: model.disabled, hidden: !!model.stage });
    running.hidden = !model.stage;
    cancel.hidden = !model.cancellable;
    cancel.disabled &&= !!model.stage;
    stage.textContent = model.stage;
    if (model.done) bar.value = model.done;
    else bar.removeAttribute("value");
    if (focused) (model.stage ? cancel : start).focus();
  }

  model.on(["label", "stage", "done", "disabled"], show);
  model.on("msg:custom", (href) => Object.assign(document.createElement("a"), { href, download: "" }).click());
  show();
}
