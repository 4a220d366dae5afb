"""Reading a backbone's weights into plain arrays."""

from pathlib import Path

import keras
import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file

from agriweed.photos._backbones import IMAGENET_DEVIATION, Arrays, Design
from agriweed.photos._weights import WeightsSource
from agriweed.photos.networks.architecture import build_backbone, cut_backbone, seeded
from agriweed.photos.networks.conversion import CONVERTERS


def load_weights(design: Design, source: WeightsSource) -> Arrays:
    """Return the weights of the part of the backbone that `design` uses."""
    with seeded(source.seed or 0), keras.device("cpu:0"):
        if source.path is None and source.seed is None:
            backbone = _download_with_keras(design)
        else:
            backbone = build_backbone(design)
        trunk = cut_backbone(backbone, design)
        if source.path is not None:
            _load_file(backbone, design, source.path)
        return trunk.get_weights()


def _download_with_keras(design: Design) -> keras.Model:
    try:
        return build_backbone(design, keras_weights="imagenet")
    # Keras raises a bare Exception when it cannot fetch a file.
    except Exception as error:
        raise OSError(
            f"Keras could not download its weights for {design.backbone} ({error}). Fetch that "
            "file on another machine and pass its path as weights=, or choose another backbone."
        ) from error


def _load_file(backbone: keras.Model, design: Design, path: Path) -> None:
    if design.hub_layout and design.backbone not in CONVERTERS:
        raise ValueError(f"{design.backbone} takes a weights file that Keras saved; got {path}.")
    try:
        if design.hub_layout:
            CONVERTERS[design.backbone](backbone, load_file(path))
        else:
            backbone.load_weights(path)
    except (KeyError, OSError, SafetensorError, ValueError) as error:
        raise ValueError(
            f"{path} is damaged, or does not hold the weights of {design.backbone} "
            f"(include_top=False): {str(error).splitlines()[0]}"
        ) from error
    # Keras's ImageNet file for EfficientNet stores the deviation in place of the variance, and
    # Keras makes up for that only when it downloads the file itself.
    for layer in backbone.layers:
        if isinstance(layer, keras.layers.Normalization) and np.allclose(
            layer.adapt_variance.numpy(), IMAGENET_DEVIATION
        ):
            layer.adapt_variance.assign(np.square(IMAGENET_DEVIATION))
