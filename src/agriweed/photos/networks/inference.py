"""Running a network that is held as plain data."""

import threading

import keras
import numpy as np
from numpy.typing import NDArray

from agriweed.photos._backbones import BACKBONES, Design, NetworkState, Runtime
from agriweed.photos._decoding import Pixels
from agriweed.photos.networks.architecture import FeatureNetwork, seeded
from agriweed.photos.networks.hardware import running_on

_MOST_LIVE = 3
_live: dict[tuple[str, Design, Runtime], FeatureNetwork] = {}
_lock = threading.Lock()


def run_network(state: NetworkState, runtime: Runtime, pixels: Pixels) -> NDArray[np.float32]:
    """Return the features of one batch of photos."""
    model = live_network(state, runtime).model
    with running_on(runtime):
        return model.predict_on_batch(pixels.astype(np.float32))


def live_network(state: NetworkState, runtime: Runtime) -> FeatureNetwork:
    """Return the Keras network for `state`. The few that were used last stay built."""
    design = Design(**state["design"])
    key = (state["fingerprint"], design, runtime)
    with _lock:
        _live[key] = _live.pop(key) if key in _live else _build(state, design, runtime)
        if len(_live) > _MOST_LIVE:
            del _live[next(iter(_live))]
        return _live[key]


def _build(state: NetworkState, design: Design, runtime: Runtime) -> FeatureNetwork:
    with seeded(0), running_on(runtime):
        network = FeatureNetwork(design, runtime.precision)
        network.set_weights(state["weights"])
    # TensorFlow's quick bfloat16 kernels for CPUs lie outside its compiler.
    if BACKBONES[design.backbone].quicker_compiled and runtime != ("cpu", "bfloat16"):
        network.model.jit_compile = keras.config.backend() != "torch"
    return network
