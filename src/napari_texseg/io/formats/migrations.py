"""From each format to the next, on plain content. A released migration never changes."""

from .archive import Content


def model_1_to_2(model: Content) -> Content:
    """The projection and the network become the only stage. Version 1 stored no feature names, limits or exposure."""
    stage = {"kind": "features", "projection": model.pop("projection"), "network": model.pop("network")}
    model["extractor"]["intensity"]["limits"] = []
    model["extractor"] |= {
        "coarsest": 4.5,
        "exposure": {"frames": [], "regions": [], "landmarks": [], "tolerance": 1.7},
    }
    return model | {"stages": [stage], "feature_names": None}


def strokes_1_to_2(strokes: Content) -> Content:
    """Normalised units were the default. Beside a filter bank, they are the preset of Unser and Eden, and stay."""
    settings = strokes["settings"]
    if settings["network"]["units"] == "normalised" and settings["moments"] is None:
        settings["network"]["units"] = "staged"
    return strokes
