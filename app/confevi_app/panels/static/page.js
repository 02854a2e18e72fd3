// What the widgets and the picture's frame ask of the page around them.
window.confevi = (() => {
  const RETRY_MS = 1000;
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

  parent.postMessage("confevi-ready", "*");
  return { notify, reconnect, pictureShown: () => document.getElementById("loading")?.remove() };
})();
