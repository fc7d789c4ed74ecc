"""Speed beside the peers, all timed in this one run, and each side as the best of as many runs."""

import os
import sys
import tempfile
from functools import partial
from pathlib import Path

import cases
import click
import dask
import dask.array as da
import numpy as np
import peers
import tifffile
from scipy import ndimage
from timing import TEXSEG, process, seconds, tiled

import napari_texseg as ts
from napari_texseg.features import banks, cascade

PEER_SCRIPT = """
import pickle, sys, tifffile
from skimage.feature import multiscale_basic_features
stack = multiscale_basic_features(tifffile.imread("small.tif"), sigma_min=1, sigma_max=16)
labels = pickle.load(open("forest.pickle", "rb")).predict(stack.reshape(-1, stack.shape[-1]))
tifffile.imwrite("peer.tif", labels.reshape(stack.shape[:2]))
"""


def row(job, ours, theirs, unit, ratio):
    print(f"| {job} | {ours:.3g} {unit} | {theirs:.3g} {unit} | {ratio:.3g} |", flush=True)


def against_scikit_image(
    job, image, strokes, settings=None, wrap=lambda array: array, sizes=((8192, 8192), (2048, 2048))
):
    model, peer = ts.train(image, strokes, settings), peers.scikit_image([image], [strokes])
    large, small = (tiled(image, *size) for size in sizes)
    source = wrap(large)
    ours = np.prod(sizes[0]) / 1e6 / seconds(lambda: np.asarray(model.predict(source)), 2)
    theirs = np.prod(sizes[1]) / 1e6 / seconds(lambda: peer(small), 2)
    row(f"predict, {job}", ours, theirs, "Mpx/s", ours / theirs)
    return model, ours


def scipy_xiao(image):
    kernels = banks.legendre(9, 2)
    rows = [ndimage.correlate1d(image.astype(np.float32), kernel, 0) for kernel in kernels]
    moments = (ndimage.correlate1d(rows[q], kernels[p], 1) for q in range(3) for p in range(3 - q))
    return [ndimage.uniform_filter(np.abs(np.tanh(0.01 * (m - ndimage.uniform_filter(m, 9)))), 49) for m in moments]


def scipy_unser(image):
    kernels, window = banks.hadamard(2, 1), cascade.window(3)
    rows = [ndimage.correlate1d(image.astype(np.float32) - np.float32(image.mean()), kernel, 0) for kernel in kernels]
    energies = (np.abs(ndimage.correlate1d(r, kernel, 1)) for r in rows for kernel in kernels)
    return [ndimage.correlate1d(ndimage.correlate1d(e, window, 0), window, 1) for e in energies]


def processes(model, steel):
    import pickle

    from skimage.feature import multiscale_basic_features
    from sklearn.ensemble import RandomForestClassifier

    model.save("m.texseg")
    tifffile.imwrite("small.tif", tiled(steel.image, 512, 512))
    samples = multiscale_basic_features(steel.image, sigma_min=1, sigma_max=16)[steel.strokes > 0]
    forest = RandomForestClassifier(50, max_depth=10, n_jobs=-1).fit(samples, steel.strokes[steel.strokes > 0])
    Path("forest.pickle").write_bytes(pickle.dumps(forest))
    small = (TEXSEG, "segment", "m.texseg", "small.tif", "-o", "out.tif", "--overwrite")
    ours, theirs = (
        min(process(*command)[0] for _ in range(3)) for command in (small, (sys.executable, "-c", PEER_SCRIPT))
    )
    row("`texseg segment`, 512², whole process, against a script", ours, theirs, "s", theirs / ours)
    first = process(TEXSEG, "demo", "--no-viewer", env=os.environ | {"NUMBA_CACHE_DIR": "cold"})[0]
    print(f"\nThe first `texseg demo` ever, with compilation: {first:.1f} s")


def file_to_file(slide):
    """Glass, pale tissue and dark tissue, painted on every 200th row. The slide is mirrored to 0.4 Gpx."""
    light = ndimage.uniform_filter(slide.mean(axis=2), 31)
    strokes = np.select(
        [light > 0.95 * light.max(), abs(light / light.max() - 0.7) < 0.05, light < 0.45 * light.max()], [1, 2, 3]
    )
    strokes[np.arange(len(strokes)) % 200 > 2] = 0
    ts.train(slide, strokes).save("slide.texseg")
    tifffile.imwrite("slide.tif", tiled(slide, 20_000, 20_000), tile=(256, 256), compression="jpeg", photometric="rgb")
    command = (TEXSEG, "segment", "slide.texseg", "slide.tif", "-o", "slide.ome.tif", "--overwrite")
    ours = 400 / min(process(*command)[0] for _ in range(2))
    peer, part = peers.scikit_image([slide], [strokes]), slide[len(slide) // 2 :][:1024]
    theirs = part[..., 0].size / 1e6 / seconds(lambda: peer(part), 2)
    row(
        "`texseg segment`, a JPEG slide to OME-TIFF, against scikit-image in memory",
        ours,
        theirs,
        "Mpx/s",
        ours / theirs,
    )


@click.command()
@click.argument("folder", type=click.Path(exists=True, path_type=Path))
@click.option("--slide", type=click.Path(exists=True, resolve_path=True), help="A small RGB slide of tissue on glass.")
def main(folder, slide):
    """FOLDER holds the labelled cases."""
    suites = cases.load_all(folder)
    (steel, glands, neurons), mosaic = (
        (suites[name][0] for name in ("steel", "glands", "neurons")),
        suites["mosaic"][-1],
    )
    print("| Job | texseg | Other | Ratio |\n|---|---|---|---|")
    model, rate = against_scikit_image("grey (steel)", steel.image, steel.strokes)
    against_scikit_image("RGB (glands)", glands.image, glands.strokes, sizes=((8192, 8192), (1024, 1024)))
    against_scikit_image("16-bit", steel.image * np.uint16(257), steel.strokes)
    against_scikit_image("12 classes (mosaic)", mosaic.image, mosaic.strokes)
    against_scikit_image("neurons", neurons.image, neurons.strokes)
    against_scikit_image("neurons, pinned to a 2 px grid", neurons.image, neurons.strokes, ts.Settings(stride=2))
    against_scikit_image("dask input", steel.image, steel.strokes, wrap=lambda array: da.from_array(array, 1024))
    volume = np.stack([np.roll(steel.image[:256, :256], z, axis=0) for z in range(32)])
    painted = np.zeros_like(volume)
    painted[0] = steel.strokes[:256, :256]
    against_scikit_image("3-D", volume, painted, ts.Settings(volumetric=True), sizes=((256, 512, 512), (32, 256, 256)))

    large = tiled(steel.image, 8192, 8192)
    with dask.config.set(num_workers=1):
        alone = large.size / 1e6 / seconds(lambda: model.predict(large))
    row("two threads against one", rate, alone, "Mpx/s", rate / alone)
    image = tiled(steel.image, 4000, 4000)
    for preset, plain in (("xiao", scipy_xiao), ("unser", scipy_unser)):
        ours, theirs = (
            seconds(lambda p=preset: ts.compute_features(image, p).data, 2),
            seconds(lambda f=plain: f(image), 2),
        )
        row(f"features, {preset}, 4000², against scipy.ndimage", ours, theirs, "s", theirs / ours)
    wide, narrow = (
        seconds(lambda box=box: ts.compute_features(image, ts.MomentFeatures(box=box)).data) for box in (99, 5)
    )
    row("features, L 99 against L 5", wide, narrow, "s", narrow / wide)
    ours, theirs = (
        seconds(lambda f=fit: f([neurons.image], [neurons.strokes]), 2) for fit in (ts.train, peers.ilastik_recipe)
    )
    row("train, 1024², against ilastik_recipe", ours, theirs, "s", theirs / ours)
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        processes(model, steel)
        if slide:
            file_to_file(np.asarray(ts.open_image(slide)))
    rates = {
        name: large.size
        / 1e6
        / seconds(partial(ts.train(own.image, own.strokes).predict, tiled(own.image, *large.shape)), 2)
        for name, (*_, own) in suites.items()
    }
    print("Mpx/s on the last case of each suite:", ", ".join(f"{name} {rate:.0f}" for name, rate in rates.items()))


if __name__ == "__main__":
    main()
