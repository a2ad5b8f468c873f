"""Prints the CPU seconds and the bytes that SecretFlow SPU's two-server protocol, CHEETAH, spends on a row and epoch.

Both servers run in SPU's simulator with rows, labels and weights secret. Compilation is not timed, and set-up cancels
out because a short run is subtracted from a long one. The bytes come from runs of their own, since SPU
counts them only while it profiles.
"""

import argparse
import re
import tempfile
import time
from itertools import pairwise
from pathlib import Path
from typing import Any

import jax
import numpy as np
from spu import libspu
from spu.utils import frontend, simulation

SHORT_STEPS, LONG_STEPS = 4, 24

Layers = list[tuple[Any, Any]]


def descend(layers: Layers, rows: Any, labels: Any, activation: str) -> Layers:
    """One step of plain SGD on cross-entropy, differentiated by hand, which is cheaper in SPU than jax.grad."""
    inputs = [rows]
    for weights, bias in layers[:-1]:
        sums = inputs[-1] @ weights + bias
        inputs.append(jax.nn.sigmoid(sums) if activation == "sigmoid" else jax.nn.relu(sums))
    logits = inputs[-1] @ layers[-1][0] + layers[-1][1]
    errors = ((jax.nn.softmax(logits) if labels.shape[1] > 1 else jax.nn.sigmoid(logits)) - labels) / len(rows)

    stepped: Layers = []
    for depth in reversed(range(len(layers))):
        (weights, bias), entered = layers[depth], inputs[depth]
        stepped.insert(0, (weights - entered.T @ errors, bias - errors.sum(axis=0)))
        if depth > 0:
            errors = (errors @ weights.T) * (entered * (1 - entered) if activation == "sigmoid" else entered > 0)
    return stepped


def cpu_seconds(options: argparse.Namespace, steps: int, profile: bool = False) -> float:
    widths = [int(width) for width in options.network.split("-")]
    random = np.random.default_rng(1)
    layers = [(random.normal(0, fan_in**-0.5, (fan_in, units)), np.zeros(units)) for fan_in, units in pairwise(widths)]
    batch = (random.normal(size=(options.batch, widths[0])), random.integers(0, 2, (options.batch, widths[-1])))
    arguments = jax.tree.map(np.float32, (layers, *batch))

    def train(layers: Layers, rows: Any, labels: Any) -> Any:
        return jax.lax.fori_loop(0, steps, lambda _, now: descend(now, rows, labels, options.activation), layers)

    tensors = jax.tree.leaves(arguments)
    executable, _ = frontend.compile(
        frontend.Kind.JAX,
        train,
        arguments,
        {},
        [f"input{index}" for index in range(len(tensors))],
        [libspu.Visibility.VIS_SECRET] * len(tensors),
        lambda outputs: [f"output{index}" for index in range(len(outputs))],
    )
    config = libspu.RuntimeConfig(protocol=libspu.ProtocolKind.CHEETAH, field=libspu.FieldType.FM64)
    config.max_concurrency = 1
    config.enable_hal_profile = profile
    config.sigmoid_mode = getattr(libspu.RuntimeConfig.SigmoidMode, f"SIGMOID_{options.sigmoid}")
    started = time.process_time()
    simulation.Simulator(2, config)(executable, *tensors)
    return time.process_time() - started


def traffic(options: argparse.Namespace, steps: int) -> int:
    """The bytes that the first server sent and received, as its log gives them."""
    with tempfile.TemporaryDirectory() as folder:
        log, settings = Path(folder) / "log", libspu.logging.LogOptions()
        settings.enable_console_logger = False
        settings.system_log_path = str(log)
        libspu.logging.setup_logging(settings)
        cpu_seconds(options, steps, profile=True)
        [(sent, received)] = re.findall(r"total send bytes (\d+), recv bytes (\d+)", log.read_text())
    return int(sent) + int(received)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("network", help="layer widths, such as 30-8-1")
    parser.add_argument("activation", choices=["sigmoid", "relu"])
    parser.add_argument("--sigmoid", choices=["REAL", "SEG3"], default="REAL", help="exact, or three straight pieces")
    parser.add_argument("--batch", type=int, default=32)
    options = parser.parse_args()
    rows = (LONG_STEPS - SHORT_STEPS) * options.batch
    print([(of(options, LONG_STEPS) - of(options, SHORT_STEPS)) / rows for of in (cpu_seconds, traffic)])


if __name__ == "__main__":
    main()
