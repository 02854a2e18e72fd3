const MOON = `<svg viewBox="0 0 20 20" aria-hidden="true"><circle cx="10" cy="10" r="7" fill="none" stroke="currentColor"
  stroke-width="1.5"/><path d="M10 3a7 7 0 0 1 0 14z" fill="currentColor"/></svg>`;

export function render({ model, el }) {
  const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
  const page = document.documentElement.dataset;
  const tabs = new Map(model.tabs.length ? [["", false], ...model.tabs] : []);
  const buttons = [...tabs.keys()].map((title) =>
    make("button", { textContent: title || "Explore", value: title, onclick: () => (model.tab = model.tab === title ? "" : title) }),
  );
  const nav = make("nav", { ariaLabel: "Tabs" });
  nav.append(...buttons);
  el.className = "bar";
  el.append(make("span", { className: "brand", textContent: "ConfEviSurrogate" }), make("h1", { textContent: model.model_name }), nav);
  if (model.exit.length) el.append(make("a", { textContent: model.exit[0], href: model.exit[1] }));
  if (model.theme) {
    const flip = () => (model.theme = model.theme === "dark" ? "light" : "dark");
    el.append(make("button", { className: "theme", innerHTML: MOON, title: "Light or dark theme", ariaLabel: "Switch theme", onclick: flip }));
  }

  function show() {
    page.theme = model.theme || page.theme;
    page.drawer = !model.tab ? "" : tabs.get(model.tab) ? "wide" : "side";
    for (const button of buttons) button.ariaPressed = String(button.value === model.tab);
    history.replaceState(null, "", model.tab ? `#${model.tab}` : location.pathname + location.search);
  }

  confevi.mendPatches(Bokeh.documents[0]);
  const reopened = decodeURIComponent(location.hash.slice(1));
  if (tabs.has(reopened)) model.tab = reopened;
  model.on(["tab", "theme"], show);
  model.on("notice", () => confevi.notify(model.notice));
  model.on("msg:custom", (address) => (address ? location.assign(address) : confevi.reconnect()));
  show();
  if (model.notice.text) confevi.notify(model.notice);
}
