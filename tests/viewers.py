"""Steps on a viewer that several tests take."""

import numpy as np
from scenes import Recorded

from napari_texseg.gui.layers.lazy_display import drawing


def on_screen(layer):
    with drawing():
        return np.array(layer.data)


def huge_layer(bench, tile):
    levels = [Recorded(tile, (100_000 >> i,) * 2) for i in range(8)]
    layer = bench.viewer.add_image(levels, multiscale=True, contrast_limits=(0, 255), name="slide")
    look_at(bench, 50_000, 60_000)
    return layer, levels[0]


def look_at(bench, y, x, zoom=1):
    camera = bench.viewer.scene.camera
    camera.center, camera.zoom = (0, y, x), zoom
    bench.poll()


def follow(bench, image, strokes):
    """A result that follows the strokes, as with the Segment widget open."""
    result = bench.segment(image, bench.train(image, strokes))
    bench.project.history.amend(lambda study: study.with_model(None))
    return result
