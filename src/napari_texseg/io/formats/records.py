"""The parts that the file formats share.

A record is the schema of one JSON object. It is read off a runtime object's attributes, and `build` makes that
object again. To change a record is to change the format, which takes a migration.
"""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from ...data.classes import TextureClass
from ...data.cleanup import Cleanup
from ...features import CombinedFeatures, MomentFeatures, PyramidFeatures
from ...features.combined import OutlinedFeatures


class Record(BaseModel):
    model_config = ConfigDict(
        extra="forbid", allow_inf_nan=False, arbitrary_types_allowed=True, from_attributes=True, defer_build=True
    )


class ClassRecord(Record):
    id: int
    name: str
    colour: str
    ignored: bool

    def build(self) -> TextureClass:
        return TextureClass(**vars(self))


class CleanupRecord(Record):
    min_size: int
    max_hole: int
    classes: tuple[int, ...]

    def build(self) -> Cleanup:
        return Cleanup(**vars(self))


class MomentsRecord(Record):
    kind: Literal["moments"]
    bank: str
    window: int
    order: int
    mean: str
    nonlinearity: str
    slope: float
    box: int
    cascade: int
    rescale: bool
    stride: int

    def build(self) -> MomentFeatures:
        return MomentFeatures(**vars(self))


class PyramidRecord(Record):
    kind: Literal["pyramid", "combined", "outlined"]
    levels: int
    oriented: bool
    stride: int
    cascade: int

    def build(self) -> PyramidFeatures:
        return {"pyramid": PyramidFeatures, "combined": CombinedFeatures, "outlined": OutlinedFeatures}[self.kind](
            **vars(self)
        )
