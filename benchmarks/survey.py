"""Seconds for every other feature, on a small and a large input."""

import json
import os
import tempfile
from pathlib import Path

import numpy as np
import tifffile
from click.testing import CliRunner
from napari.components import ViewerModel
from PIL import Image
from timing import discs, seconds, tiled

import napari_texseg as ts
from napari_texseg import cli, samples
from napari_texseg.gui import Workbench
from napari_texseg.kernels.arithmetic import product
from napari_texseg.kernels.buffers import empty

SAMPLE = samples.textures()


def texseg(line):
    assert not CliRunner().invoke(cli.main, [*line.split(), "--overwrite"]).exit_code


def jobs(model, edge):
    image = tiled(SAMPLE.image, edge, edge)
    labels, frames = model.predict(image), image.reshape(-1, 64, edge // 64, 64).swapaxes(1, 2).reshape(-1, 64, 64)
    channels = np.stack([np.roll(SAMPLE.image, shift) for shift in range(48)])
    wide, many = ts.train(channels, SAMPLE.strokes, axes="CYX"), tiled(channels, 48, edge // 4, edge // 4)
    tifffile.imwrite("tiled.tif", image, tile=(256, 256), compression="zlib")
    tifffile.imwrite("strips.tif", image, compression="lzw")
    Image.fromarray(image).save("in.png", compress_level=1)
    Path(f"files{edge}").mkdir()
    for index, part in enumerate(image.reshape(-1, 256, edge // 256, 256).swapaxes(1, 2).reshape(-1, 256, 256)):
        tifffile.imwrite(f"files{edge}/{index}.tif", part)
    Path("regions.geojson").write_text(json.dumps(discs(edge)))
    regions, tidy, bench = ts.open_regions("regions.geojson"), model.cleaned(50, 50), Workbench(ViewerModel())
    layer = bench.viewer.add_image(image)
    bench.segment(layer, model)
    return {
        "`predict`": lambda: model.predict(image),
        "`predict_proba`": lambda: model.predict_proba(image),
        "`predict`, cut into frames of 64²": lambda: model.predict(frames, axes="TYX"),
        "`predict`, 48 channels, a quarter of the edge": lambda: wide.predict(many, axes="CYX"),
        "`train`, fully labelled": lambda: ts.train(image, labels),
        "`reduce_features`, fitting": lambda: ts.reduce_features(ts.compute_features(image)),
        "`cluster`, proposing the count": lambda: ts.cluster(image),
        "`measure`, with a reference": lambda: ts.measure(labels, labels[::-1]),
        "`measure`, in 100 regions": lambda: ts.measure(labels, regions=regions),
        "`measure`, with intensities": lambda: ts.measure(labels, intensity=image),
        "`measure_objects`": lambda: ts.measure_objects(labels),
        "`predict`, with clean-up": lambda: tidy.predict(image),
        "`audit`": lambda: ts.audit(model, image),
        "`texseg segment`, tiled TIFF to OME-Zarr": lambda: texseg("segment m tiled.tif -o out.zarr"),
        "`texseg segment`, LZW strips to OME-TIFF": lambda: texseg("segment m strips.tif -o out.tif"),
        "`texseg segment`, PNG to PNG": lambda: texseg("segment m in.png -o out.png"),
        "`texseg segment`, cut into files of 256²": lambda: texseg(f"segment m files{edge} -o out"),
        "The same, with a report": lambda: texseg(f"segment m files{edge} -o out --report"),
        "`texseg segment`, tiled TIFF to outlines": lambda: texseg("segment m tiled.tif -o out.geojson"),
        "`texseg measure`": lambda: texseg("measure out.tif -o out.csv"),
        "`texseg measure --objects`": lambda: texseg("measure out.tif --objects -o out.csv"),
        "Viewer: areas": lambda: bench.measure(layer),
        "Viewer: objects": lambda: bench.measure_objects(layer),
        "Viewer: export": lambda: bench.export(layer, None, "viewer.ome.tif", overwrite=True),
    }


def machine():
    rows, out, matrix = empty((64, 128)), empty((512, 128)), np.ones((64, 512), np.float32)
    rows.fill(1)
    took = seconds(lambda: product(matrix, rows, 128 * np.arange(64), out, np.zeros(512, np.float32)), 200)
    source = np.ones(2**29, np.uint8)
    target = source.copy()
    print(f"Matrix kernel, one core: {2 * matrix.size * 128 / took / 1e9:.0f} GFLOP/s")
    print(f"Copying, one core: {2 * source.size / seconds(lambda: np.copyto(target, source)) / 1e9:.0f} GB/s")


def main():
    model = ts.train(SAMPLE.image, SAMPLE.strokes)
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        model.save("m")
        small, large = ({name: seconds(job, 2) for name, job in jobs(model, edge).items()} for edge in (512, 6144))
    print("| Job | 512² | 6144² |\n|---|---|---|")
    for name in small:
        print(f"| {name} | {small[name]:.2g} | {large[name]:.2g} |")
    machine()


if __name__ == "__main__":
    main()
