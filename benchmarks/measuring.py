"""Time and peak memory of measuring a gigapixel result, beside those of making it."""

import json
import tempfile
from pathlib import Path

import click
import numpy as np
import shapely
from timing import TEXSEG, big_zarr, process

import napari_texseg as ts
from napari_texseg import samples


def regions(edge):
    """A hundred discs, which cover half of the image."""
    centres = (np.indices((10, 10)).reshape(2, -1).T + 0.5) * edge / 10
    return [shapely.geometry.mapping(shapely.Point(centre).buffer(edge / 25, 64)) for centre in centres]


@click.command()
@click.option("--edge", default=32768, help="Of the image, in pixels.")
def main(edge):
    sample = samples.tissue()
    with tempfile.TemporaryDirectory() as folder:
        ts.train(sample.image, sample.strokes).save(Path(folder, "model"))
        big_zarr(Path(folder, "in.zarr"), sample.image, (edge, edge, 3))
        Path(folder, "regions.geojson").write_text(json.dumps(regions(edge)))
        jobs = {
            "Segmenting": "segment model in.zarr -o labels.ome.zarr",
            "Areas": "measure labels.ome.zarr -o areas.csv",
            "Areas in 100 regions": "measure labels.ome.zarr --regions regions.geojson -o regions.csv",
            "Objects": "measure labels.ome.zarr --objects -o objects.csv",
            "Segmenting to outlines": "segment model in.zarr -o outlines.geojson",
        }
        print("| Job | Seconds | Peak MB | Output MB |\n|---|---|---|---|")
        for name, job in jobs.items():
            took, peak = process(TEXSEG, *job.split(), cwd=folder)
            output = Path(folder, job.split()[-1])
            size = sum(path.stat().st_size for path in (output, *output.rglob("*"))) / 2**20
            print(f"| {name} | {took:.1f} | {peak:.0f} | {size:.1f} |", flush=True)
        print(len(Path(folder, "objects.csv").read_bytes().splitlines()) - 1, "objects")


if __name__ == "__main__":
    main()
