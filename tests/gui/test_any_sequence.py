"""Whatever the user does, the screen, the saved file and `texseg run` agree in the end."""

import csv
import shutil
from pathlib import Path

import dask.array as da
import numpy as np
import pytest
import shapely
import tifffile
from click.testing import CliRunner
from napari.components import ViewerModel
from napari.layers import Image as ImageLayer
from scenes import stripes
from viewers import on_screen

import napari_texseg as ts
from napari_texseg.cli import main
from napari_texseg.gui import Workbench
from napari_texseg.gui.layers.region_layers import LEFT_OUT, LEFT_OUT_OF_ALL, REGIONS, Purpose
from napari_texseg.gui.recovery import Recovery

SHAPE = (96, 150)


class User:
    """With the Segment widget open, on a folder of three pictures of two channels. Two of them are namesakes."""

    def __init__(self, seed, root):
        self.random, self.root, self.folder, self.moves = np.random.default_rng(seed), root, root / "study", 0
        _, self.truth, painted = stripes(SHAPE)
        for number, name in enumerate(["control/a.ome.tif", "control/b.ome.tif", "treated/a.ome.tif"]):
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            pixels = stripes(SHAPE, seed=10 * number)[0]
            tifffile.imwrite(self.folder / name, np.stack([pixels, pixels[::-1]]), metadata={"axes": "CYX"})
        self.bench = None
        self.start_napari()
        self.bench.edit(lambda study: study.with_images(self.folder).with_strokes(0, painted))
        self.bench.project.history.restart(self.bench.project.study)  # undoing never leaves it with no model
        self.bench.show(0)

    def start_napari(self):
        if self.bench:
            self.bench.close()
        self.bench = Workbench(ViewerModel())
        self.bench.project.is_attended = True
        self.bench.project.on_error = lambda error: pytest.fail(repr(error))

    @property
    def view(self):
        self.bench.poll()
        if not self.bench.project.views.on_screen:
            self.step()
        return self.bench.project.views.on_screen

    def dab(self):
        y, x = self.random.integers(SHAPE[0]), self.random.integers(SHAPE[1])
        return (y, x), int(self.truth[y, x])

    def any_layer(self):
        return self.view.layers[self.random.integers(len(self.view.layers))]

    def paint(self):
        self.bench.add_strokes(self.view.source.layers).paint(*self.dab())

    def touch_up(self):
        self.bench.touch_up(self.view.source.layers).paint(self.dab()[0], int(self.random.integers(4)))

    def draw(self):
        use = self.random.choice([REGIONS, REGIONS, LEFT_OUT, LEFT_OUT_OF_ALL])
        corner, size = self.random.uniform(0, 60, 2), self.random.uniform(20, 80 if use == REGIONS else 25, 2)
        self.view.regions.layer_for(Purpose(str(use))).add_rectangles(np.array([corner, corner + size]))

    def delete_a_shape(self):
        for layer in [layer for layer in self.view.regions.layers if len(layer.data)][:1]:
            layer.selected_data = {0}
            layer.remove_selected()

    def step(self):
        self.bench.show(int(self.random.integers(3)))

    def undo(self):
        self.bench.undo()

    def redo(self):
        self.bench.redo()

    def close_a_layer(self):
        before, layer = self.bench.study, self.any_layer()
        self.bench.viewer.layers.remove(layer)
        assert self.bench.study.images == before.images

    def close_every_layer(self):
        before = self.bench.study
        self.bench.viewer.layers.clear()
        assert self.bench.study.images == before.images

    def rename_and_move_a_layer(self):
        self.any_layer().name = f"layer {self.random.integers(99)}"
        self.bench.viewer.layers.move(*self.random.integers(len(self.bench.viewer.layers), size=2))

    def type_a_pixel_size(self):
        size = self.random.choice([1.0, 1.1, 0.9])
        self.bench.edit(lambda study: study.with_choices(self.view.member, pixel_size=size))

    def scale_the_layers(self):
        size = self.random.choice([1.0, 1.1, 0.9])
        for layer in self.view.source.layers:
            layer.units, layer.scale = ("um", "um"), (size, size)

    def choose_channels(self):
        used = [(0,), ()][self.random.integers(2)]
        self.bench.edit(lambda study: study.with_choices(channels=used))

    def change_settings(self):
        smoothing, least = self.random.choice([0.0, 3.0]), int(self.random.choice([0, 30]))
        self.bench.edit(lambda study: study.with_settings(ts.Settings(smoothing=smoothing)).with_cleanup(least))

    def name_things(self):
        self.bench.edit_class(int(self.random.integers(1, 4)), name=f"name {self.random.integers(99)}")
        self.bench.edit(lambda study: study.with_groups())

    def be_refused(self):
        before, layers = self.bench.study, self.view.source.layers
        commands = [
            lambda: self.bench.merge_classes(2, 2),
            lambda: self.bench.use_channels(layers, [7]),
            lambda: self.bench.clean(-1),
            lambda: self.bench.edit_class(1, colour="red"),
            lambda: self.bench.edit(lambda study: study.with_groups().with_choices(0, pixel_size=-1)),
            lambda: self.bench.edit(lambda study: study.relinked(0, study[1].path)),
        ]
        with pytest.raises(ts.InputError):
            commands[self.random.integers(len(commands))]()
        after = self.bench.study
        assert (after.images, after.legend) == (before.images, before.legend)

    def save(self):
        self.bench.save_strokes(self.folder / "work.strokes")

    def reopen(self):
        self.save()
        self.bench.open_study(self.folder / "work.strokes")

    def move_the_folder(self):
        before = summary(self.bench.study)
        self.save()
        self.moves += 1
        self.folder = Path(shutil.move(self.folder, self.root / f"moved {self.moves}"))
        self.start_napari()
        self.bench.open_study(self.folder / "work.strokes")
        assert summary(self.bench.study) == before

    def crash_and_recover(self):
        before, recovery = summary(self.bench.study), Recovery(self.bench.project)
        recovery.copy_now()
        copy = recovery.release() or self.bench.project.file
        self.start_napari()
        self.bench.open_study(copy)
        assert summary(self.bench.study) == before


def summary(study):
    def of_paint(paint):
        return paint and paint.labels.digest

    images = [(of_paint(i.strokes), of_paint(i.touch_ups), i.regions, i.choices, i.group) for i in study.images]
    return images, study.titles, study.legend, study.settings, study.exclusions


ACTIONS = [name for name in vars(User) if name not in ("view", "dab", "any_layer", "start_napari") and name[0] != "_"]
ACTIONS += ["paint", "touch_up", "draw", "step"]


def inside(regions):
    y, x = np.indices(SHAPE) + 0.5
    kept = [shapely.contains_xy(one.shape, x, y) for one in regions if not one.excluded] or [np.ones(SHAPE, bool)]
    return np.any(kept, axis=0) & ~np.any(
        [0 * x, *(shapely.contains_xy(r.shape, x, y) for r in regions if r.excluded)], 0
    )


def check_agreement(user):
    bench, screens, tables = user.bench, {}, {}
    first = bench.study.places[user.view.key]  # as it stands, with whatever layers it has
    for place in (first, *(other for other in range(3) if other != first)):
        layers = bench.show(place)
        bench.project.views.on_screen.result()
        bench.wait()
        result = bench.project.views.on_screen.find().layer
        screens[place], tables[place] = on_screen(result), bench.measure(layers).rows
        assert list(result.scale) == list(layers[0].scale) and not bench.outdated(result)
    screens, rows = [screens[place] for place in range(3)], [row for place in range(3) for row in tables[place]]
    user.save()
    run = CliRunner().invoke(main, ["run", str(user.folder / "work.strokes"), "-o", str(user.root / "out")])
    assert run.exit_code == 0, run.output
    table = list(csv.DictReader((user.root / "out/areas.csv").read_text("utf-8-sig").splitlines()))
    assert [(r["image"], r["name"], int(r["pixels"])) for r in table] == [
        (r["image"], r["name"], r["pixels"]) for r in rows
    ]

    # The same from the library's own functions, with nothing but the file's facts.
    study = ts.Study.load(user.folder / "work.strokes")
    images = []
    for member in study.images:
        pixels, used = tifffile.imread(member.path), member.choices.channels
        images.append(ts.as_image(pixels[list(used or (0, 1))], "CYX", member.choices.pixel_size))
    painted = [place for place in range(3) if study[place].strokes]
    model = ts.train(
        [images[n] for n in painted], [np.asarray(study[n].strokes.labels) for n in painted], study.settings
    )
    names = ["control_a_ome_tif", "b", "treated_a_ome_tif"]
    for member, image, screen, name in zip(study.images, images, screens, names):
        seen = inside([one for one in member.regions + study.excluded_from(SHAPE) if one.excluded])
        expected = model.cleaned(study.legend.cleanup.min_size).predict(image, mask=seen)
        if member.touch_ups:
            paint = np.asarray(member.touch_ups.labels)
            expected = np.where(paint == 0, expected, np.where(paint > 3, 0, paint))
        np.testing.assert_array_equal(screen, expected * inside(member.regions + study.excluded_from(SHAPE)))
        np.testing.assert_array_equal(ts.open_labels(user.root / f"out/{name}-labels.ome.tif"), screen)


@pytest.mark.parametrize("seed", range(6))
def test_any_sequence_of_actions_ends_in_agreement(bench, tmp_path, seed):
    user = User(seed, tmp_path)
    try:
        for action in user.random.choice(ACTIONS, 50):
            getattr(user, action)()
            for _ in range(user.random.integers(10)):
                user.bench.poll()
        check_agreement(user)
    finally:
        user.bench.close()


@pytest.mark.parametrize("seed", range(3))
def test_any_sequence_on_arrays_ends_with_the_librarys_labels(bench, tmp_path, seed):
    random, viewer = np.random.default_rng(seed), bench.viewer
    pixels, truth, painted = stripes(SHAPE)
    both = np.stack([pixels, pixels[::-1]])
    images = [
        viewer.add_image(data, channel_axis=0, name=["a", "b"], contrast_limits=[(0, 255)] * 2)
        for data in (both, da.from_array(both[:, ::-1], 50))
    ]
    strokes = [bench.add_strokes(image) for image in images]
    strokes[0].data = painted.astype(np.uint16)
    bench.poll()
    bench.project.history.restart(bench.project.study)
    bench.project.is_attended = True

    def dab():
        y, x = random.integers(SHAPE[0]), random.integers(SHAPE[1])
        return (y, x), int(truth[y, x])

    def close_the_result(n):
        ours = [layer for layer in viewer.layers if "segmentation" in layer.name and not isinstance(layer, ImageLayer)]
        for layer in ours[:1]:
            viewer.layers.remove(layer)

    actions = [
        lambda n: strokes[n].paint(*dab()),
        lambda n: strokes[n].paint(*dab()),
        lambda n: strokes[n].undo(),
        lambda n: viewer.layers.move(*random.integers(len(viewer.layers), size=2)),
        lambda n: bench.edit(lambda study: study.with_settings(ts.Settings(smoothing=random.choice([0.0, 3.0])))),
        lambda n: bench.edit(lambda study: study.with_choices(int(n), pixel_size=random.choice([1.0, 1.1, 0.8]))),
        lambda n: bench.show(int(n)),
        lambda n: bench.touch_up(images[n]).paint(dab()[0], int(random.integers(4))),
        lambda n: setattr(images[n][1], "data", images[n][1].data[::-1]),
        close_the_result,
    ]
    for _ in range(40):
        actions[random.integers(len(actions))](random.integers(2))
        for _ in range(random.integers(30)):
            bench.poll()
    study = bench.study
    inputs = [
        ts.as_image(np.stack([np.asarray(one.data) for one in image]), "CYX", member.choices.pixel_size)
        for image, member in zip(images, study.images)
    ]
    used = [n for n in (0, 1) if strokes[n].data.any()]
    model = ts.train([inputs[n] for n in used], [strokes[n].data for n in used], study.settings)
    written = bench.run(tmp_path / "out").written
    for n, image in enumerate(images):
        bench.show(n)
        result = bench.segment(image, bench.study.model())
        bench.wait()
        untouched = np.asarray(study[n].touch_ups.labels) == 0 if study[n].touch_ups else np.ones(SHAPE, bool)
        np.testing.assert_array_equal(on_screen(result)[untouched], model.predict(inputs[n])[untouched])
        np.testing.assert_array_equal(ts.open_labels(written[n]), on_screen(result))
        assert list(result.scale) == list(strokes[n].scale) == list(image[0].scale)
