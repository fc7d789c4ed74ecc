"""The experiments of both papers, with their figures."""

from dataclasses import replace
from pathlib import Path

import click
import matplotlib.pyplot as plt
import numpy as np
from PIL import Image
from scipy.stats import rankdata

import napari_texseg as ts

XIAO = ts.PRESETS["xiao"]


def mosaic(first, second, truth, levels, random):
    """Random crops of two textures, each equalised to the same grey levels."""
    crops = []
    for texture in (first, second):
        y, x = random.integers(0, np.subtract(texture.shape, truth.shape))
        crop = texture[y : y + len(truth), x : x + len(truth)]
        crops.append((rankdata(crop, "ordinal").reshape(crop.shape) - 1) * levels // crop.size * (256 // levels))
    return np.choose(truth - 1, crops).astype(np.uint8)


def unser(textures, output):
    truth = 1 + (np.indices((128, 128))[1] >= 64)
    print("| crop | best channel | KLT | MKLT | Fisher |\n|---|---|---|---|---|")
    rows = []
    for seed in range(12):
        image = mosaic(textures["D57"], textures["D9"], truth, 32, np.random.default_rng(seed))
        stack = ts.compute_features(image, "unser")
        reduced = {method: ts.reduce_features(stack, method, labels=truth) for method in ("klt", "mklt", "fisher")}
        rows.append([reduced["klt"].feature_beta.max(), *(found.beta[0] for found in reduced.values())])
        print(f"| {seed} |", " | ".join(f"{beta:.2f}" for beta in rows[-1]), "|")
        if not seed:
            panels = {"image": image} | dict(zip(stack.names, stack.data, strict=True))
            draw(panels | {f"{m}, β {r.beta[0]:.2f}": r[0] for m, r in reduced.items()}, output / "unser.png")
    rows = np.array(rows)
    print("median", np.median(rows, axis=0).round(2), "range", rows.min(axis=0).round(2), rows.max(axis=0).round(2))
    print("MKLT over Fisher:", np.sort(rows[:, 2] / rows[:, 3]).round(2))


def xiao(textures, output):
    truth = 1 + (np.indices((256, 256))[1] >= 128)
    labels = truth * (np.random.default_rng(0).random(truth.shape) < 0.02)
    names = sorted(textures)
    pairs = zip(names[::2], names[1::2], strict=False)
    images = [mosaic(textures[a], textures[b], truth, 256, np.random.default_rng(0)) for a, b in pairs]

    def segmented(image, **changes):
        return ts.train(image, labels, replace(XIAO, moments=replace(XIAO.moments, **changes))).predict(image)

    def errors(**changes):
        return np.array([100 * np.mean(segmented(image, **changes) != truth) for image in images])

    for bank in ("legendre", "geometric"):
        found = errors(bank=bank)
        print(f"{bank}: mean {found.mean():.2f} %, each pair {found.round(1)}")
    raw = ts.compute_features(images[0], replace(XIAO.moments, mean="none", nonlinearity="none", box=1))
    features = ts.compute_features(images[0], XIAO)
    panels = {"image": images[0]} | {f"moment {n[9:]}": raw[n] for n in raw.names[1:3]}
    panels |= {f"feature {n[9:]}": features[n] for n in features.names[1:4]}
    draw(panels | {bank: segmented(images[0], bank=bank) for bank in ("legendre", "geometric")}, output / "xiao.png")

    orders, (figure, axes) = range(1, 7), plt.subplots()
    print("| W |", " | ".join(f"order {order}" for order in orders), "|\n" + "|---" * 7 + "|")
    for window in (3, 5, 9, 13, 17):
        means = [errors(window=window, order=order).mean() if order < window else np.nan for order in orders]
        print(f"| {window} |", " | ".join("" if np.isnan(mean) else f"{mean:.1f}" for mean in means), "|")
        axes.plot(orders, means, "o-", label=f"W {window}")
    axes.set(xlabel="highest order", ylabel="error, %")
    axes.legend()
    figure.savefig(output / "orders.png")


def draw(panels, path):
    figure, axes = plt.subplots(2, len(panels), figsize=(2 * len(panels), 3.6), layout="constrained")
    for (picture, histogram), (title, values) in zip(axes.T, panels.items(), strict=True):
        picture.imshow(values, cmap="gray")
        picture.set(title=title, xticks=[], yticks=[])
        histogram.hist(np.ravel(values), 50)
        histogram.set_yticks([])
    figure.savefig(path)


@click.command()
@click.argument("folder", type=click.Path(exists=True, path_type=Path))
@click.option("-o", "--output", type=click.Path(path_type=Path), required=True, help="The folder for the figures.")
def main(folder, output):
    """FOLDER holds Brodatz textures as D9.png, D57.png and so on."""
    output.mkdir(parents=True, exist_ok=True)
    textures = {path.stem: np.array(Image.open(path).convert("L")) for path in folder.glob("*.png")}
    unser(textures, output)
    xiao(textures, output)


if __name__ == "__main__":
    main()
