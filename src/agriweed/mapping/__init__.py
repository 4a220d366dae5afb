"""Weed maps: a fitted model applied to an image cube or to a large photo."""

from agriweed.mapping._cube import map_cube
from agriweed.mapping._photo import map_photo
from agriweed.mapping._result import WeedMap, map_files

__all__ = ["WeedMap", "map_cube", "map_files", "map_photo"]
