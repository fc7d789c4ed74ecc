"""The same export on a dask cluster, whose workers read and write the stores themselves."""

import numpy as np
import zarr
from dask.distributed import Client, LocalCluster

import napari_texseg as ts
from napari_texseg.samples import textures

if __name__ == "__main__":
    sample = textures()
    model = ts.train(sample.image, sample.strokes)
    zarr.create_array("slide.zarr", data=np.tile(sample.image, (8, 8)), chunks=(1024, 1024), overwrite=True)

    with LocalCluster(n_workers=2, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster, Client(cluster):
        ts.segment(model, "slide.zarr", "labels.ome.zarr", overwrite=True)
    print(ts.open_labels("labels.ome.zarr"))
