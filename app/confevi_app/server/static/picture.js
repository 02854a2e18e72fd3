// The Trame component that shows the server's frames and reports the mouse. See screen.py for the other side.
(() => {
  const MAX_PIXELS = 4.2e6; // past this, a frame costs more to draw and send than its sharpness is worth
  const BASE_FONT = 13;
  const CLICK_SLACK = 4;
  const DOUBLE_CLICK_MS = 260;
  const KEY_STEP = 24;
  const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
  const ZOOMS = { "+": 1.15, "=": 1.15, "-": 1 / 1.15 };
  const CLIENT_ERROR = -32099; // wslink's code for a call that could not be sent
  const page = window.parent.confevi;

  // Trame tries to call the server as the connection drops, and leaves the failure unhandled.
  addEventListener("unhandledrejection", (event) => event.reason?.code === CLIENT_ERROR && event.preventDefault());

  const density = () => Math.min(devicePixelRatio, Math.sqrt(MAX_PIXELS / Math.max(innerWidth * innerHeight, 1)));

  function reportSize(call) {
    const shown = window.frameElement.offsetParent !== null;
    const text = parseFloat(getComputedStyle(window.parent.document.documentElement).fontSize) / BASE_FONT;
    const pixels = (length) => (shown ? Math.round(length * density()) : 0);
    call("resize", pixels(innerWidth), pixels(innerHeight), density() * text);
  }

  async function showFrames(call, canvas, failure) {
    const context = canvas.getContext("2d");
    for (let next = call("next_frame"); ; ) {
      const frame = await next;
      if (document.hidden) await new Promise(requestAnimationFrame);
      next = call("next_frame"); // the server draws the next one while this one is decoded
      failure.value = frame.error ?? "";
      page.pictureShown(frame.devices);
      if (frame.error) {
        context.clearRect(0, 0, canvas.width, canvas.height);
        continue;
      }
      const image = await createImageBitmap(new Blob([frame.jpeg], { type: "image/jpeg" }));
      if (canvas.width !== image.width || canvas.height !== image.height) {
        Object.assign(canvas, { width: image.width, height: image.height });
      }
      context.drawImage(image, 0, 0);
      image.close();
      Object.assign(canvas.dataset, { view: frame.view, refined: frame.refined });
    }
  }

  // Movements add up while one is on its way, so a slow link never builds a queue.
  function mover(call) {
    let pending = null;
    let sending = false;
    return async ({ orbit = [0, 0], pan = [0, 0], zoom = 1 }) => {
      pending ??= { orbit: [0, 0], pan: [0, 0], zoom: 1 };
      for (const i of [0, 1]) {
        pending.orbit[i] += orbit[i] * density();
        pending.pan[i] += pan[i] * density();
      }
      pending.zoom *= zoom;
      if (sending) return;
      for (sending = true; pending; ) {
        const { orbit, pan, zoom } = pending;
        pending = null;
        await call("move", orbit, pan, zoom);
      }
      sending = false;
    };
  }

  function listen(call, canvas) {
    const move = mover(call);
    const place = (event) => [event.offsetX * density(), event.offsetY * density()];
    let last = null;
    let dragged = false;
    let click;
    canvas.onpointerdown = (event) => {
      canvas.setPointerCapture(event.pointerId);
      [last, dragged] = [event, false];
    };
    canvas.onpointermove = (event) => {
      if (!last) return;
      const step = [event.clientX - last.clientX, event.clientY - last.clientY];
      dragged ||= Math.hypot(...step) > CLICK_SLACK;
      if (!dragged) return;
      last = event;
      move(event.shiftKey || event.buttons & 6 ? { pan: step } : { orbit: step });
    };
    canvas.onpointerup = canvas.onpointercancel = () => (last = null);
    canvas.oncontextmenu = (event) => event.preventDefault();
    canvas.onclick = (event) => {
      clearTimeout(click);
      const at = place(event);
      if (!dragged && event.detail === 1) click = setTimeout(() => call("probe", ...at), DOUBLE_CLICK_MS);
    };
    canvas.ondblclick = (event) => call("enlarge", ...place(event));
    canvas.onwheel = (event) => {
      if (window.parent !== window.top && !document.hasFocus()) return; // a notebook scrolls until the picture is clicked
      event.preventDefault();
      move({ zoom: Math.exp(-event.deltaY * (event.deltaMode ? 0.04 : 0.0012)) });
    };
    canvas.onkeydown = (event) => {
      if (event.ctrlKey || event.metaKey || event.altKey) return;
      const step = ARROWS[event.key]?.map((sign) => sign * KEY_STEP);
      if (step) move(event.shiftKey ? { pan: step } : { orbit: step });
      else if (ZOOMS[event.key]) move({ zoom: ZOOMS[event.key] });
      else if (event.key === "0") call("reset_camera");
      else return;
      event.preventDefault();
    };
  }

  const Picture = {
    template: `
      <canvas ref="canvas" tabindex="0" role="img"
        aria-label="The predicted fields. Arrow keys turn them, plus and minus zoom, and 0 resets the camera."></canvas>
      <p v-if="failure" class="failure" role="alert">{{ failure }}</p>`,
    setup() {
      const trame = Vue.inject("trame");
      const [canvas, failure] = [Vue.ref(), Vue.ref("")];
      const lost = () => new Promise(() => page.reconnect()); // never settles, so the caller waits for the reload
      const call = (name, ...values) => trame.client.getRemote().Trame.trigger(name, values, {}).catch(lost);
      Vue.onMounted(() => {
        new window.parent.ResizeObserver(() => reportSize(call)).observe(window.frameElement);
        listen(call, canvas.value);
        showFrames(call, canvas.value, failure).catch(lost);
      });
      Vue.onUnmounted(page.reconnect); // Trame swaps its content when the connection drops
      return { canvas, failure };
    },
  };

  window.confeviPicture = { install: (app) => app.component("confevi-picture", Picture) };
})();
