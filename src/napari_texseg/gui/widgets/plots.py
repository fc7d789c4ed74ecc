"""The eigenvalue plot and a component's histogram, drawn off the viewer's thread."""

from typing import Any

import numpy as np

from ...components import Components

_MOST_BARS = 24
_INK, _BARS, _MARK = "#8f98a3", "#56b4e9", "#e69f00"  # legible on light and dark themes


def draw(components: Components, index: int, values: np.ndarray, threshold: float) -> np.ndarray:
    """An RGBA picture."""
    from matplotlib.figure import Figure

    figure = Figure((3.0, 2.4), dpi=100, layout="constrained", facecolor="none")
    spectrum, histogram = figure.subplots(2)
    eigenvalues = components.eigenvalues[:_MOST_BARS]
    spectrum.bar(np.arange(1, len(eigenvalues) + 1), eigenvalues, color=_BARS)
    spectrum.xaxis.get_major_locator().set_params(integer=True)
    title = "Eigenvalues"
    if components.alpha is not None:
        spectrum.axhline(components.alpha, color=_MARK)
        title += f"; {components.n_significant} clearly above α = {components.alpha:.2f}"
    histogram.stairs(*np.histogram(values, 80), fill=True, color=_BARS)
    histogram.axvline(threshold, color=_MARK)
    histogram.set_yticks([])
    for axes, text in ((spectrum, title), (histogram, f"Histogram of component {index + 1}")):
        axes.set_title(text, color=_INK, fontsize=9)
        axes.set_facecolor("none")
        axes.tick_params(colors=_INK, labelsize=8)
        axes.spines[:].set_color(_INK)
        axes.spines[["top", "right"]].set_visible(False)
    return rendered(figure)


def rendered(figure: Any, dpi: int = 100) -> np.ndarray:
    """As RGBA."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    figure.set_dpi(dpi)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.array(canvas.buffer_rgba())
