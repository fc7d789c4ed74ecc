"""Time and peak memory of measuring a gigapixel result, beside those of making it."""

import json
import tempfile
from pathlib import Path

import click
from timing import TEXSEG, big_zarr, discs, process

import napari_texseg as ts
from napari_texseg import samples


@click.command()
@click.option("--edge", default=32768, help="Of the image, in pixels.")
def main(edge):
    sample = samples.tissue()
    with tempfile.TemporaryDirectory() as folder:
        ts.train(sample.image, sample.strokes).save(Path(folder, "model"))
        big_zarr(Path(folder, "in.zarr"), sample.image, (edge, edge, 3))
        Path(folder, "regions.geojson").write_text(json.dumps(discs(edge)))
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
