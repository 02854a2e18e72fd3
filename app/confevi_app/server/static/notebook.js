const findServer = async (port) => {
  const jupyter = document.getElementById("jupyter-config-data")?.textContent;
  if (jupyter) {
    const proxy = `${JSON.parse(jupyter).baseUrl}proxy/${port}/`;
    const reply = await fetch(proxy).catch(() => null);
    if (reply?.headers.has("X-Confevi")) return proxy;
  }
  return `http://127.0.0.1:${port}/`;
};

// The ticket is bound to this key on first use. The key stays in the browser, so the saved notebook opens nothing.
const browserKey = (port) => {
  const fresh = crypto.getRandomValues(new Uint32Array(6)).join("-");
  try {
    return (localStorage[`confevi-key-${port}`] ??= fresh);
  } catch {
    return fresh;
  }
};

const embed = async ({ element, port, ticket, query, height }) => {
  const address = `${await findServer(port)}?ticket=${ticket}&key=${browserKey(port)}&${query}`;
  const box = [...document.querySelectorAll(`#${element}`)].find((box) => !box.querySelector("iframe"));
  if (!box) return;
  const [still, frame] = [box.firstElementChild, document.createElement("iframe")];
  const note = Object.assign(document.createElement("p"), { style: "opacity: 0.6; font-size: 0.85em" });
  Object.assign(frame, { src: address, title: "ConfEviSurrogate explorer", style: "display: none" });
  const waiting = setTimeout(() => {
    note.textContent = `Run the cell again for the live view. On a remote machine, forward port ${port} or install jupyter-server-proxy.`;
  }, 8000);
  addEventListener("message", function reveal(event) {
    if (event.source !== frame.contentWindow || event.data !== "confevi-ready") return;
    removeEventListener("message", reveal);
    clearTimeout(waiting);
    still.remove();
    note.remove();
    frame.style = `width: 100%; height: ${height}px; border: 1px solid #8884; border-radius: 6px; box-sizing: border-box`;
  });
  box.append(frame, note);
};
