"""What the widgets do, from a script. Pass a napari.Viewer() in place of the model to watch it."""

from napari.components import ViewerModel

from napari_texseg.gui import Workbench
from napari_texseg.samples import textures

sample, viewer = textures(), ViewerModel()
image, strokes = viewer.add_image(sample.image), viewer.add_labels(sample.strokes)
bench = Workbench(viewer)

features = bench.add_features(image)
components = bench.add_components(features, "mklt", n_components=6)
bench.add_false_colour(components)
print("Eigenvalues:", bench.components(components).eigenvalues[:6].round(2))

model = bench.train(components, strokes, class_names=sample.class_names)
segmentation = bench.segment(image, model)
bench.wait()
for row in bench.measure(image, model).rows:
    print(f"{row['name']}: {row['fraction']:.0%}")
bench.close()
