"""DINOv2-small (Oquab et al. 2023): a ViT-S/14 with layer scale."""

from typing import Any

import keras
from keras import ops

PATCH = 14
WIDTH = 384
N_BLOCKS = 12
_HEADS = 6


def build_dinov2(size: int) -> keras.Model:
    """Build the network for scaled square photos. Each block gives the class token first."""
    pixels = keras.Input((size, size, 3))
    patches = keras.layers.Conv2D(WIDTH, PATCH, strides=PATCH, name="patches")(pixels)
    tokens = Tokens(name="tokens")(patches)
    for number in range(1, N_BLOCKS + 1):
        tokens = Block(name=f"block{number}")(tokens)
    return keras.Model(pixels, tokens)


def normalise_tokens(tokens: Any) -> Any:
    """Give each token zero mean and unit variance, in float32 whatever it came in."""
    tokens = ops.cast(tokens, "float32")
    centred = tokens - ops.mean(tokens, axis=-1, keepdims=True)
    return centred * ops.rsqrt(ops.mean(centred * centred, axis=-1, keepdims=True) + 1e-6)


class Tokens(keras.Layer):
    """Line up the patches behind the class token, and add each one's position."""

    def build(self, shape: tuple[int, ...]) -> None:
        """Create one vector per position. The first is the class token itself."""
        self.positions = self.add_weight(
            shape=(1 + shape[1] * shape[2], WIDTH), initializer="random_normal", name="positions"
        )

    def call(self, patches: Any) -> Any:
        """Turn (batch, rows, columns, width) into (batch, 1 + rows * columns, width)."""
        in_line = ops.reshape(patches, (-1, self.positions.shape[0] - 1, WIDTH))
        return ops.pad(in_line, ((0, 0), (1, 0), (0, 0))) + self.positions


class Block(keras.Layer):
    """Self-attention and then a perceptron, each scaled and added to its input."""

    def build(self, shape: tuple[int, ...]) -> None:
        """Create the weights, under the names that the hub file gives them."""
        sizes = {
            f"attention.attention.{part}": (WIDTH, WIDTH) for part in ("query", "key", "value")
        }
        sizes["attention.output.dense"] = (WIDTH, WIDTH)
        sizes |= {"mlp.fc1": (WIDTH, 4 * WIDTH), "mlp.fc2": (4 * WIDTH, WIDTH)}
        sizes_and_starts: dict[str, tuple[tuple[int, ...], str]] = {}
        for name, size in sizes.items():
            sizes_and_starts[f"{name}.weight"] = (size, "glorot_uniform")
            sizes_and_starts[f"{name}.bias"] = (size[1:], "zeros")
        for half in (1, 2):
            sizes_and_starts[f"norm{half}.weight"] = ((WIDTH,), "ones")
            sizes_and_starts[f"norm{half}.bias"] = ((WIDTH,), "zeros")
            sizes_and_starts[f"layer_scale{half}.lambda1"] = ((WIDTH,), "ones")
        self.parts = {
            name: self.add_weight(shape=size, initializer=start)
            for name, (size, start) in sizes_and_starts.items()
        }

    def call(self, tokens: Any) -> Any:
        """Transform tokens of the shape (batch, n_tokens, width)."""
        n_tokens = tokens.shape[1]
        # Plain matrices multiply faster than stacks of them.
        rows = ops.reshape(tokens, (-1, WIDTH))
        attended = self._attend(self._norm(rows, "norm1"), n_tokens)
        rows = rows + attended * self.parts["layer_scale1.lambda1"]
        hidden = ops.gelu(self._dense(self._norm(rows, "norm2"), "mlp.fc1"), approximate=False)
        rows = rows + self._dense(hidden, "mlp.fc2") * self.parts["layer_scale2.lambda1"]
        return ops.reshape(rows, (-1, n_tokens, WIDTH))

    def compute_output_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        """Spare Keras the tracing of each block."""
        return shape

    def _attend(self, rows: Any, n_tokens: int) -> Any:
        def by_head(part: str, order: tuple[int, ...]) -> Any:
            projected = self._dense(rows, f"attention.attention.{part}")
            return ops.transpose(ops.reshape(projected, (-1, n_tokens, _HEADS, depth)), order)

        depth = WIDTH // _HEADS
        scores = ops.matmul(
            by_head("query", (0, 2, 1, 3)) * depth**-0.5, by_head("key", (0, 2, 3, 1))
        )
        mixed = ops.matmul(ops.softmax(scores), by_head("value", (0, 2, 1, 3)))
        mixed = ops.reshape(ops.transpose(mixed, (0, 2, 1, 3)), (-1, WIDTH))
        return self._dense(mixed, "attention.output.dense")

    def _dense(self, rows: Any, name: str) -> Any:
        return ops.matmul(rows, self.parts[f"{name}.weight"]) + self.parts[f"{name}.bias"]

    def _norm(self, rows: Any, name: str) -> Any:
        normal = ops.cast(normalise_tokens(rows), rows.dtype)
        return normal * self.parts[f"{name}.weight"] + self.parts[f"{name}.bias"]
