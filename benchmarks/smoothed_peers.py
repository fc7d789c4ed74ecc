"""The peers' errors from first strokes when their probabilities are smoothed, as a practised user would."""

from pathlib import Path

import cases
import click
import numpy as np
import peers

SIGMAS = (0, 1, 2, 4, 8, 16, 32)


def errors(predict, image, truth):
    return [cases.score(labels, truth)[0] for labels in predict(image, SIGMAS)]


def protocols(peer, suite, new_images):
    """As in `cases.evaluate`: rows of the mean error at each sigma."""
    yield np.mean([errors(peer([c.image], [c.strokes]), c.image, np.where(c.strokes, 0, c.truth)) for c in suite], 0)
    if new_images:
        predict = peer([c.image for c in suite[::2]], [c.strokes for c in suite[::2]])
        yield np.mean([errors(predict, c.image, c.truth) for c in suite[1::2]], axis=0)


@click.command()
@click.argument("folder", type=click.Path(exists=True, path_type=Path))
def main(folder):
    """Each suite gets the sigma that suits it best, which only the truth can tell."""
    for peer in (peers.scikit_image, peers.ilastik_recipe):
        best = {}
        for name, suite in cases.load_all(folder).items():
            means = np.mean(list(protocols(peer, suite, name != "mosaic")), axis=0)
            best[name] = means.min()
            print(f"{peer.__name__}, {name}: {means[0]:.1f} %; {means.min():.1f} % at sigma {SIGMAS[means.argmin()]}")
        del best["mosaic"]
        print(f"{peer.__name__}, microscopy mean: {np.mean(list(best.values())):.1f} %", flush=True)


if __name__ == "__main__":
    main()
