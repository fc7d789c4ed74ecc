"""From each format to the next, on plain content. A released migration never changes."""

from .archive import Content


def model_1_to_2(model: Content) -> Content:
    """The projection and the network become a stage. Version 1 did not store the features' names."""
    stage = {"projection": model.pop("projection"), "network": model.pop("network")}
    return model | {"stage": stage, "feature_names": None}
