"""Train on a sample's strokes, write the labels, and tabulate the areas."""

import napari_texseg as ts
from napari_texseg.samples import textures

sample = textures()
image = ts.as_image(sample.image, pixel_size={"Y": 0.5, "X": 0.5})
model = ts.train(image, sample.strokes, class_names=sample.class_names)
print(model.describe())

ts.segment(model, image, "labels.ome.tif", overlay="overlay.png", overwrite=True)
result = ts.measure(ts.open_labels("labels.ome.tif"), sample.truth)
result.to_csv("areas.csv")
print(f"{result.error:.1%} of the pixels are wrong")
