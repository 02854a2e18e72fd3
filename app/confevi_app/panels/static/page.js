// What the widgets and the picture's frame ask of the page around them.
window.confevi = (() => {
  const RETRY_MS = 1000;
  const GAP = 6;
  const NOTICE_MS = { error: 15000, plain: 6000 };
  let [leaving, retrying, fading] = [false, false, 0];
  addEventListener("beforeunload", () => (leaving = true));

  function notify({ text, error, lasting }) {
    const notice = document.getElementById("notice");
    notice.firstElementChild.textContent = text;
    notice.className = error ? "error" : "";
    notice.hidden = false;
    clearTimeout(fading);
    if (!lasting) fading = setTimeout(() => (notice.hidden = true), error ? NOTICE_MS.error : NOTICE_MS.plain);
  }

  // The state is all on the server, so loading the page again loses nothing.
  async function reconnect() {
    if (leaving || retrying) return;
    retrying = document.body.inert = true;
    for (;;) {
      const reply = await fetch("assets/page.js", { cache: "no-store" }).catch(() => null);
      if (reply?.ok) return location.reload();
      const closed = reply?.status === 403;
      notify({ text: closed ? "This explorer was closed." : "The app does not answer. Trying again…", error: true, lasting: true });
      if (closed) return;
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
  }

  // A widget's value as the user should see it: their own while the server has yet to answer. See `Control`.
  function input(model, show) {
    let [mine, sent, unsent] = [undefined, model.answered, false];
    function send() {
      if (!unsent || model.answered < sent) return;
      [sent, unsent] = [sent + 1, false];
      model.send_msg({ value: mine });
    }
    model.on("answered", send);
    model.on(["value", "answered"], show);
    return {
      get value() {
        return model.answered < sent ? mine : model.value;
      },
      set value(value) {
        [mine, unsent] = [value, true];
        send();
        show();
      },
    };
  }

  // Explanations appear under whatever has the mouse or the keyboard's focus, which a title would not do.
  function explain(event) {
    const [tip, target] = [document.getElementById("tip"), event.composedPath().find((node) => node.ariaDescription)];
    const wanted = target && (event.type === "pointermove" ? !event.buttons : event.key === "Tab");
    if (!tip) return;
    tip.hidden = !wanted;
    if (!wanted) return;
    tip.textContent = target.ariaDescription;
    const { left, top, bottom } = target.getBoundingClientRect();
    const below = bottom + tip.offsetHeight + 2 * GAP < innerHeight;
    tip.style.left = `${Math.min(left, innerWidth - tip.offsetWidth - GAP)}px`;
    tip.style.top = `${below ? bottom + GAP : top - tip.offsetHeight - GAP}px`;
  }
  for (const type of ["pointermove", "pointerdown", "pointerout", "keyup"]) addEventListener(type, explain);

  // BokehJS 3.9 takes the models in a patch for its own, and sends one back whole with its first event. The server warns.
  function mendPatches(doc) {
    const apply = doc.apply_json_patch.bind(doc);
    doc.apply_json_patch = (...patch) => {
      const own = new Set(doc._new_models);
      apply(...patch);
      doc._new_models = own;
    };
  }

  function spell(value, digits) {
    const rounded = Number(value.toPrecision(digits));
    const plain = rounded === 0 || (Math.abs(rounded) >= 1e-3 && Math.abs(rounded) < 1e6);
    return plain ? String(rounded) : rounded.toExponential().replace("e+", "e");
  }

  function loadPicture() {
    const sessionURL = new URL("picture/ws", location).href.replace("http", "ws");
    document.querySelector("figure iframe").src = `picture/?${new URLSearchParams({ sessionURL })}`;
  }

  function pictureShown(devices) {
    document.getElementById("loading")?.remove();
    const label = document.getElementById("devices");
    const words = Object.entries(devices ?? {}).map((entry) => entry.join(" ")).join("\n");
    if (words && words !== label.textContent) label.textContent = words;
  }

  parent.postMessage("confevi-ready", "*");
  return { notify, reconnect, input, spell, mendPatches, loadPicture, pictureShown };
})();
