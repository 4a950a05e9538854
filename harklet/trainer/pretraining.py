"""The command that pretrains the bundled encoders: `python -m harklet.trainer.pretraining --help`."""

import argparse
import os
import sys
import time
from dataclasses import replace
from pathlib import Path

from harklet_core.errors import HarkletError
from harklet_trainer.pretraining.config import PretrainingConfig
lazy from harklet_trainer.pretraining.recipe import PretrainingPaths, run_pretraining

DEFAULT_CONFIG = PretrainingConfig()
LOG_INTERVAL_SECONDS = 20
XLA_CPU_FLAGS = (
    "--xla_cpu_experimental_ynn_fusion_type= --xla_cpu_prefer_vector_width=512 --xla_cpu_multi_thread_eigen=false"
)
"""With these, an update takes half as long on a CPU. Threads work on whole micro-batches, so XLA needs none."""


class ProgressLog:
    """Prints progress as lines, which suit a job that runs unattended."""

    def __init__(self) -> None:
        self._start_time = self._last_time = time.monotonic()

    def __call__(self, stage: str, done: int, total: int) -> None:
        if time.monotonic() - self._last_time >= LOG_INTERVAL_SECONDS:
            self._last_time = time.monotonic()
            print(f"{(self._last_time - self._start_time) / 60:5.1f} min  {stage}: {done:,} of {total:,}", flush=True)


def main() -> None:
    """Run pretraining with the arguments in `sys.argv`. On a user's error, exit with a one-line message."""
    parser = argparse.ArgumentParser(description="Pretrain Harklet's encoders. Run it again to resume.")
    parser.add_argument("manifests", type=Path, nargs="+", help="tables with the columns path, text and language")
    parser.add_argument("-o", "--output", type=Path, required=True, help="the directory for encoder-SIZE.npz")
    parser.add_argument("--work", type=Path, required=True, help="a directory for checkpoints")
    for name, content in ("noise", "noise recordings"), ("music", "music"), ("rooms", "room impulse responses"):
        parser.add_argument(f"--{name}", type=Path, action="append", default=[], help=f"a directory of {content}")
    parser.add_argument("--updates", type=int, default=DEFAULT_CONFIG.update_count, help="the optimizer's steps")
    parser.add_argument("--seed", type=int, default=0, help="the seed of all random choices")
    arguments = parser.parse_args()
    inputs = arguments.manifests, arguments.noise, arguments.music, arguments.rooms
    os.environ.setdefault("XLA_FLAGS", XLA_CPU_FLAGS)
    os.environ.setdefault("JAX_CPU_ENABLE_ASYNC_DISPATCH", "false")
    try:
        paths = PretrainingPaths(*inputs, arguments.work, arguments.output)
        run_pretraining(
            paths, replace(DEFAULT_CONFIG, update_count=arguments.updates, seed=arguments.seed), ProgressLog()
        )
    except ImportError as error:
        sys.exit(f"harklet: pretraining needs {error.name}: install Harklet with its extra, as '.[pretraining]'")
    except (HarkletError, OSError) as error:
        sys.exit(f"harklet: {error}")


if __name__ == "__main__":
    main()
