"""The viewer that `texseg demo` opens."""

import napari


def show() -> None:
    viewer = napari.Viewer(title="napari-texseg demo")
    viewer.open_sample("napari-texseg", "textures")
    viewer.window.add_plugin_dock_widget("napari-texseg", "Segment")
    viewer.layers[-1].mode = "paint"
    napari.run()
