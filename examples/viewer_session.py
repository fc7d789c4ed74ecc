"""What the three widgets do, from a script. Pass a napari.Viewer() in place of the model to watch it."""

from napari.components import ViewerModel

from napari_texseg.gui import Workbench

viewer = ViewerModel()
image, strokes = viewer.open_sample("napari-texseg", "textures")
bench = Workbench(viewer)

features = bench.add_features(image)
components = bench.add_components(features, "mklt", n_components=6)
bench.add_false_colour(components)
print("Eigenvalues:", bench.components(components).eigenvalues[:6].round(2))

model = bench.train(components, strokes, class_names={1: "brick", 2: "grass", 3: "gravel"})
segmentation = bench.segment(image, model)
bench.wait()
for row in bench.measure(image, model).rows:
    print(f"{row['name']}: {row['fraction']:.0%}")
bench.close()
