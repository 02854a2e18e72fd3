"""The baseline for `interaction.py`: the same model in six volume views, with PyVista's and Trame's stock settings.

To be fair to it, the volumes are updated in place rather than added again.
"""

import sys

import numpy as np
import pyvista as pv
from trame.app import get_server
from trame.ui.html import DivLayout
from trame.widgets import html, vtk

import confevi_core as ce

FIELDS = "prediction", "aleatoric", "epistemic", "lower", "upper", "width"


def serve(model: str, width: str, height: str) -> None:
    surrogate = ce.load(model)
    first, design = surrogate.space.parameters[0], surrogate.space.defaults
    answer = surrogate.predict(design)
    plotter = pv.Plotter(shape=(2, 3), off_screen=True)
    volumes = {}
    for place, name in enumerate(FIELDS):
        grid = pv.ImageData(dimensions=answer[name].shape[::-1])
        grid.point_data[name] = np.array(answer[name]).ravel()
        plotter.subplot(*divmod(place, 3))
        volumes[name] = plotter.add_volume(grid, scalars=name)
    plotter.link_views()

    server = get_server(client_type="vue3")
    with DivLayout(server):
        html.Input(type="range", min=0, max=200, v_model=("position", 100), aria_label=first.name)
        with html.Div(style=f"position: relative; width: {width}px; height: {height}px"):
            view = vtk.VtkRemoteView(plotter.render_window, id="picture")

    @server.state.change("position")
    def update(position: str, **_: object) -> None:
        answer = surrogate.predict(design | {first.name: first.low + (first.high - first.low) * int(position) / 200})
        for name, volume in volumes.items():
            volume.mapper.dataset.point_data[name][:] = answer[name].values.ravel()
        view.update()

    server.controller.on_server_ready.add(lambda **_: print(f"http://127.0.0.1:{server.port}/", flush=True))
    server.start(host="127.0.0.1", port=0, open_browser=False, show_connection_info=False, timeout=0)


if __name__ == "__main__":
    arguments, sys.argv = sys.argv[1:], sys.argv[:1]  # Trame would parse them
    serve(*arguments)
