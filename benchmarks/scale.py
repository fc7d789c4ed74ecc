"""Time and peak memory of `texseg segment` on gigapixel files, and what training reads of one."""

import shutil
import tempfile
from itertools import repeat
from pathlib import Path

import click
import imagecodecs
import numpy as np
import tifffile
from timing import TEXSEG, big_zarr, process, seconds, tiled

import napari_texseg as ts
from napari_texseg import samples

SHAPES = {"1": (32768, 32768), "1 wide": (8192, 131072), "1 RGB": (32768, 32768, 3), "10": (100_000, 100_000)}
SHAPES["10 RGB"] = (100_000, 100_000, 3)


def big_tiff(path, image, shape):
    tile, count = imagecodecs.zlib_encode(tiled(image, 512, 512)), int(np.prod(np.ceil(np.divide(shape[:2], 512))))
    tifffile.imwrite(
        path,
        repeat(tile, count),
        shape=shape,
        dtype=image.dtype,
        tile=(512, 512),
        compression="zlib",
        bigtiff=True,
        photometric="rgb" if shape[2:] else "minisblack",
    )


class Counted:
    def __init__(self, array):
        self.array, self.shape, self.dtype, self.pixels = array, array.shape, array.dtype, 0

    def __getitem__(self, index):
        block = self.array[index]
        self.pixels += block.size
        return block


@click.command()
@click.option("--size", "sizes", type=click.Choice(list(SHAPES)), multiple=True, default=list(SHAPES))
def main(sizes):
    """Needs about 12 GB in the temporary folder."""
    print("| Input | Shape | Seconds | Mpx/s | Peak MB |\n|---|---|---|---|---|")
    for shape in map(SHAPES.get, sizes):
        sample = samples.tissue() if shape[2:] else samples.textures()
        for name, write in (("zarr", big_zarr), ("tif", big_tiff)):
            folder = Path(tempfile.mkdtemp())
            try:
                ts.train(sample.image, sample.strokes).save(folder / "m")
                write(source := folder / f"in.{name}", sample.image, shape)
                took, peak = process(TEXSEG, "segment", folder / "m", source, "-o", folder / f"out.ome.{name}")
                rate = np.prod(shape[:2]) / 1e6 / took
                print(f"| {name} | {' x '.join(map(str, shape))} | {took:.0f} | {rate:.0f} | {peak:.0f} |", flush=True)
                if shape == SHAPES["10"]:
                    image, strokes = Counted(ts.open_image(source).arrays[0]), ts.SparseLabels(shape)
                    strokes[40960:41472, 81920:82432] = sample.strokes
                    took = seconds(lambda i=image, s=strokes: ts.train(i, s), 1)
                    print(f"Training on it: {took:.1f} s, {image.pixels / 1e6:.1f} Mpx read")
            finally:
                shutil.rmtree(folder)


if __name__ == "__main__":
    main()
