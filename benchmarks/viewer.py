"""Latency, stalls and memory in the real viewer. Run it under a display, or xvfb-run."""

import gc
import time
from collections import deque
from functools import wraps

import click
import dask.array as da
import napari
import numpy as np
import psutil
from qtpy.QtWidgets import QApplication
from timing import tiled

from napari_texseg import samples
from napari_texseg.gui.graph.flow import Flow
from napari_texseg.gui.project import Project

SAMPLE = samples.textures()
POLLS, COLLECTIONS, DRAFTS_SHOWN = [], [], deque([0], maxlen=1)


def timed(poll):
    @wraps(poll)
    def wrapped(self):
        started, collections = time.perf_counter(), len(COLLECTIONS)
        poll(self)
        POLLS.append(time.perf_counter() - started - sum(COLLECTIONS[collections:]))

    return wrapped


def time_collection(phase, _):
    """Python's garbage collector stops every thread, whoever's garbage it is; it is counted apart."""
    if phase == "start":
        time_collection.started = time.perf_counter()
    else:
        COLLECTIONS.append(time.perf_counter() - time_collection.started)


def noting_drafts(finish_when_paused):
    """The tick that finds a draft's view complete may at once start on the final model, and be busy again."""

    def wrapped(flow, on_screen):
        if on_screen:
            DRAFTS_SHOWN.append(flow.draft.version)
        finish_when_paused(flow, on_screen)

    return wrapped


def until(condition):
    while not condition():
        QApplication.processEvents()
        time.sleep(0.001)


def pyramid():
    block = np.tile(SAMPLE.image, (2, 2))

    def level(factor):
        part, count = tiled(block[::factor, ::factor], 1024, 1024), -(-100_000 // factor // 1024)
        lazy = da.map_blocks(lambda: part, chunks=((1024,) * count,) * 2, dtype=np.uint8, meta=part[:0, :0])
        return lazy[: 100_000 // factor, : 100_000 // factor]

    return [level(2**i) for i in range(8)]


def run(name, data, corner, roam, count):
    viewer, random = napari.Viewer(), np.random.default_rng(0)
    viewer.add_image(data, contrast_limits=(0, 255), cache=False)
    started = time.perf_counter()
    widget = viewer.window.add_plugin_dock_widget("napari-texseg", "Segment")[1]
    opening = time.perf_counter() - started
    viewer.window.resize(1700, 1100)
    camera, project, flow = viewer.scene.camera, widget.project, widget.project.flow
    widget.classes[0][0].native.click()
    strokes, latencies, finals, memory = viewer.layers[-1], [], [], []
    widget.view().painting.strokes.brush_size, result = 10, widget.view().result()  # in pixels of the image
    for index in range(count + 4):
        centre = corner + (random.integers(-roam, roam + 1, 2) if index > 3 else 0)
        camera.center, camera.zoom = (0, *centre), min(viewer.canvas.size) / 1024
        waited = time.monotonic() + 0.1
        until(lambda w=waited: time.monotonic() > w and not result.busy)
        label, before = 1 + index % 3, flow.draft.version
        point = centre + (random.permutation(np.argwhere(label == SAMPLE.truth))[0] - centre + 256) % 512 - 256
        with strokes.block_history():
            for step in range(8):
                strokes.paint(strokes.world_to_data(point + step), label)
        ended = time.perf_counter()
        if index < 4:
            until(lambda: not project.busy)
            POLLS.clear()
            continue
        until(lambda b=before: DRAFTS_SHOWN[-1] > b)
        QApplication.processEvents()
        latencies.append(time.perf_counter() - ended)
        if index % 5 == 0:  # otherwise the user paints on
            until(lambda: flow.trained and not result.busy)
            finals.append(time.perf_counter() - ended)
        memory.append(psutil.Process().memory_info().rss / 2**20)
    first, final = (", ".join(f"{t:.2f}" for t in np.percentile(times, [50, 95, 100])) for times in (latencies, finals))
    quarters = ", ".join(f"{part.max():.0f}" for part in np.array_split(memory, 4))
    stalls = f"{1000 * max(POLLS):.0f} ms | {1000 * max(COLLECTIONS):.0f} ms"
    print(f"| {name} | {first} s | {final} s | {stalls} | {quarters} MB | {opening:.2f} s |", flush=True)
    project.saved = project.study  # or it would be offered for recovery
    viewer.close()


@click.command()
@click.option("--strokes", default=200)
def main(strokes):
    gc.callbacks.append(time_collection)
    Project.tick = timed(Project.tick)
    Flow.finish_when_paused = noting_drafts(Flow.finish_when_paused)
    print(
        "| Image | First update: median, 95 %, worst | Final model | Stall | Collector | Memory | Opening |\n"
        + "|---" * 7
        + "|"
    )
    run("2048² array", np.tile(SAMPLE.image, (4, 4)), np.array([1024, 1024]), 480, strokes)
    run("100000² lazy pyramid", pyramid(), np.array([50_000, 50_000]), 45_000, strokes)


if __name__ == "__main__":
    main()
