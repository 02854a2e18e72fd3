"""What a long day does to the explorer: bursts, second tabs, reloads, lost connections, other screens."""

import gc
import socket
import threading
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

import psutil
import pytest
from playwright.sync_api import expect

from confevi_app import Explorer
from tests.app.driving import App

MEGABYTE = 2**20
BURST = """async (slider, [count, last]) => {
  for (let move = count - 1; move >= 0; move--) {
    slider.value = move ? 1 + (move * 37) % 199 : last;
    slider.dispatchEvent(new Event("input"));
    await new Promise((resolve) => setTimeout(resolve));
  }
}"""


def usage():
    """Memory, threads outside the bounded pool of jobs, and listening ports."""
    gc.collect()
    process = psutil.Process()
    threads = sum(not thread.name.startswith("confevi-job") for thread in threading.enumerate())
    ports = {one.laddr.port for one in process.net_connections() if one.status == psutil.CONN_LISTEN}
    return process.memory_info().rss, threads, ports


def assert_flat(before, allowance):
    memory, threads, ports = usage()
    assert memory - before[0] < allowance
    assert threads <= before[1]
    assert ports == before[2]


@contextmanager
def tunnel(port):
    """A relay on another port, as `ssh -L` makes. Yields its port, and a function that drops its connections."""
    links = []

    def copy(source, target):
        with suppress(OSError):
            while data := source.recv(65536):
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)

    def accept():
        with suppress(OSError):
            while True:
                near, far = listener.accept()[0], socket.create_connection(("127.0.0.1", port))
                links.extend([near, far])
                for pair in (near, far), (far, near):
                    threading.Thread(target=copy, args=pair, daemon=True).start()

    def drop():
        while links:
            with links.pop() as link, suppress(OSError):
                link.shutdown(socket.SHUT_RDWR)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        try:
            yield listener.getsockname()[1], drop
        finally:
            with suppress(OSError):
                listener.shutdown(socket.SHUT_RDWR)
            drop()


def test_a_thousand_moves_end_on_the_last_and_leave_nothing_behind(app, first):
    app.slider(first.name).evaluate(BURST, [200, 0])
    app.shows(lambda view: view.design[first.name] == first.low)
    before = usage()
    app.slider(first.name).evaluate(BURST, [1000, 200])
    app.shows(lambda view: view.design[first.name] == first.high)
    expect(app.slider(first.name)).to_have_value("200")
    assert_flat(before, 40 * MEGABYTE)


def test_displaying_twenty_times_leaves_nothing_behind(surrogate):
    kept = []  # as a notebook keeps what its cells return

    def run_cell():
        kept.append(Explorer(surrogate, fields=["prediction"]))
        assert "image/png" in kept[-1]._repr_mimebundle_()

    for _ in range(3):
        run_cell()
    before = usage()
    for _ in range(20):
        run_cell()
    assert_flat(before, 40 * MEGABYTE)


def test_two_tabs_that_move_one_slider_at_once_end_up_agreeing_with_their_pictures(app, explorer, visit, first):
    other = visit(explorer.url)
    other.page.set_viewport_size({"width": 1000, "height": 700})
    other.shows()
    app.slider(first.name).evaluate(f"slider => {{ window.burst = ({BURST})(slider, [100, 0]) }}")
    other.slider(first.name).evaluate(BURST, [100, 200])
    app.page.evaluate("burst")

    def agree():
        value = explorer.parameters[first.name]
        position = {first.low: "0", first.high: "200"}.get(value)
        return all(
            tab.shows().design[first.name] == value and tab.slider(first.name).input_value() == position
            for tab in (app, other)
        )

    app.until(agree)
    assert app.pixels().shape != other.pixels().shape


def test_through_a_tunnel_a_reload_or_a_dropped_connection_loses_nothing(explorer, visit, first):
    port = urlsplit(explorer.url).port
    with tunnel(port) as (other_port, drop):
        app = visit(explorer.url.replace(f":{port}/", f":{other_port}/"))
        app.slider(first.name).press("End")
        app.open_tab("Compare")
        app.press("Pin this design")
        view = app.shows(lambda view: view.compare == "side")

        app.page.reload()
        assert app.shows() == view
        expect(app.button("Return to it")).to_be_visible()

        with app.page.expect_event("load"):
            drop()
        assert app.shows() == view
        expect(app.slider(first.name)).to_have_value("200")
        app.slider(first.name).press("Home")
        app.shows(lambda view: view.design[first.name] == first.low)

        explorer.close()
        expect(app.text("This explorer was closed")).to_be_visible()
        app.page.close()


def test_a_fault_appears_in_the_page_and_the_app_carries_on(app, explorer, first, monkeypatch):
    def fail(*args, **kwargs):
        raise RuntimeError("<b>out of order</b>")

    with monkeypatch.context() as patch:
        patch.setattr(explorer.state.scene, "render", fail)
        patch.setattr(explorer.state, "trust_report", fail)
        app.slider(first.name).press("End")
        expect(app.root.frame_locator("iframe").get_by_role("alert")).to_contain_text("<b>out of order</b>")
        expect(app.root.locator(".verdict")).to_contain_text("NO VERDICT")
    app.slider(first.name).press("Home")
    app.shows(lambda view: view.design[first.name] == first.low)
    expect(app.root.locator(".verdict")).to_contain_text(explorer.trust_report().decision)


@pytest.mark.parametrize("screen", [(1366, 768), (3840, 2160)])
def test_every_control_is_on_screen_and_reached_by_the_tab_key(explorer, context, first, screen):
    explorer.update(fields=["width"], mode="slices")
    page = context.new_page()
    page.set_viewport_size({"width": screen[0], "height": screen[1]})
    page.goto(explorer.url)
    app = App(page)
    app.shows()
    picture = app.canvas.bounding_box()
    assert picture["width"] * picture["height"] > 0.55 * screen[0] * screen[1]
    assert app.box(first.name).bounding_box()["height"] > screen[1] / 60

    controls = page.locator("button:enabled, input:enabled").locator("visible=true")
    controls.evaluate_all("all => all.forEach((one) => one.addEventListener('focus', () => (one.reached = true)))")
    boxes = controls.evaluate_all("all => all.map((one) => one.getBoundingClientRect().toJSON())")
    assert all(box["right"] <= screen[0] and box["bottom"] <= screen[1] for box in boxes)
    for _ in range(len(boxes) + 3):
        page.keyboard.press("Tab")
    assert len(boxes) > 25
    assert all(controls.evaluate_all("all => all.map((one) => one.reached)"))
