"""From each format to the next, on plain content. A released migration never changes."""

import numpy as np

from .archive import Content


def model_1_to_2(model: Content) -> Content:
    """The projection and the network become the only stage. Version 1 stored no feature names, limits or exposure."""
    stage = {"kind": "features", "projection": model.pop("projection"), "network": model.pop("network")}
    model["extractor"]["intensity"]["limits"] = []
    model["extractor"] |= {
        "coarsest": 4.5,
        "exposure": {"frames": [], "regions": [], "landmarks": [], "tolerance": 1.7},
    }
    return model | {"stages": [stage], "feature_names": None, "merged": [], **_shared_1_to_2(model)}


def strokes_1_to_2(strokes: Content) -> Content:
    """Normalised units were the default. Beside a filter bank, they are the preset of Unser and Eden, and stay."""
    settings = strokes["settings"]
    if settings["network"]["units"] == "normalised" and settings["moments"] is None:
        settings["network"]["units"] = "staged"
    unknown = dict.fromkeys(("axes", "pixel_size", "gain", "digest"))
    for sheet in strokes["sheets"]:
        sheet["strokes"] = {"keys": sheet.pop("keys"), "patches": sheet.pop("patches")}
        sheet |= {
            "touch_ups": None,
            "derived": [],
            "choices": unknown | {"scene": 0, "channel_names": [], "channels": []},
        }
    return strokes | _shared_1_to_2(strokes)


def audit_1_to_2(audit: Content) -> Content:
    """Version 1 did not tell regions apart."""
    return audit | {"regions": [], "within": np.zeros((len(audit["weights"]), 0), np.uint8)}


def _shared_1_to_2(content: Content) -> Content:
    classes = [texture | {"ignored": False} for texture in content["classes"]]
    return {"classes": classes, "cleanup": {"min_size": 0, "max_hole": 0, "classes": []}}
