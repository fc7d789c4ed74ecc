"""From each format to the next, on plain content. A released migration never changes."""

from pathlib import PureWindowsPath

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


def model_2_to_3(model: Content) -> Content:
    """Of each frame's percentiles, the two ends stay. Version 2 had no lookout, and knew no runs of 0."""
    exposure = model["extractor"]["exposure"]
    exposure["frames"] = [[levels[0], levels[-1]] for levels in exposure["frames"]]
    del exposure["regions"]
    model["extractor"]["intensity"]["zero_runs_are_no_data"] = False
    return model | {"lookout": None}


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


def strokes_2_to_3(strokes: Content) -> Content:
    """The strokes become a study whose model follows them. Its images get fingerprints once they are found."""
    no_choices: Content = dict.fromkeys(("axes", "pixel_size", "frame_interval", "gain")) | {
        "channel_names": [],
        "channels": [],
    }
    return {
        "images": [_sheet_2_to_3(sheet, no_choices) for sheet in strokes["sheets"]],
        "legend": {"classes": strokes["classes"], "cleanup": strokes["cleanup"], "hidden": []},
        "settings": strokes["settings"],
        "model": {"origin": "strokes", "model": None, "legend": None},
        "measurements": {"intensities": False, "objects": True, "object_classes": [], "also": [], "format": "ome.tif"},
        "shared_choices": no_choices,
        "exclusions": [],
        "audit": None,
    }


def _sheet_2_to_3(sheet: Content, no_choices: Content) -> Content:
    choices, shape = sheet["choices"], sheet["shape"]
    label_axes = "".join(axis for axis in choices["axes"] or "" if axis not in "CS")
    layout = {"axes": label_axes if len(label_axes) == len(shape) else "", "shape": shape}
    stacks = [(one["features"], one["downsample"], one["volumetric"], one["reduction"]) for one in sheet["derived"]]
    reduced = [(*stack[:3], None) if stack[3] else None for stack in stacks]
    name, scene = PureWindowsPath(sheet["path"]).name if sheet["path"] else sheet["name"], choices["scene"]
    return {
        "name": f"{name} scene {scene}" if scene else name,
        "relative_path": None,
        "path": sheet["path"],
        "scene": scene,
        "scene_part": f"scene{scene}" if scene else "",
        "fingerprint": "",
        "group": "",
        "choices": no_choices | {key: choices[key] for key in ("pixel_size", "channel_names", "channels", "gain")},
        "strokes": sheet["strokes"] | layout,
        "touch_ups": sheet["touch_ups"] and sheet["touch_ups"] | layout,
        "cluster_touch_ups": None,
        "regions": None,
        "derived": [
            one | {"reduces": stacks.index(stack) if stack in stacks else None}
            for one, stack in zip(sheet["derived"], reduced, strict=True)
        ],
        "clues": {"shape": shape, "axes": choices["axes"], "digest": choices["digest"]},
    }


def audit_1_to_2(audit: Content) -> Content:
    """Version 1 did not tell regions apart, nor keep the images' shapes."""
    shapes = np.zeros((len(audit["sources"]), audit["places"].shape[1] - 1), np.int64)
    return audit | {"shapes": shapes, "regions": [], "within": np.zeros((len(audit["weights"]), 0), np.uint8)}


def _shared_1_to_2(content: Content) -> Content:
    classes = [texture | {"ignored": False} for texture in content["classes"]]
    return {"classes": classes, "cleanup": {"min_size": 0, "max_hole": 0, "classes": []}}
