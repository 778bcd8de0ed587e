"""Turn a training checkpoint into a safetensors file, without the optimiser and the log.

With an `EMAHook`, mmengine saves the averaged weights as `state_dict`, so those are exported;
what it calls `ema_state_dict` is the model that was being trained. With `--config`, the file is a
whole model, which `--model` and `Proposer` take alone, and it records the config's `trained_on`.
"""

import argparse
import sys
from pathlib import Path

from mmengine import Config

from sampfx.errors import InputError
from sampfx.io.configs import storable_config
from sampfx.io.weights import read_weights, save_weights

KEPT_META = ("dataset_meta", "cfg", "config", "trained_on", "epoch", "iter", "seed")


def export(source: Path, target: Path, config: Path | None, float16: bool) -> None:
    checkpoint = read_weights(source)
    meta = {key: value for key, value in checkpoint["meta"].items() if key in KEPT_META}
    if config is not None:
        settings = Config.fromfile(config, import_custom_modules=False)
        meta["cfg"] = settings.pretty_text
        if "trained_on" in settings:
            meta["trained_on"] = list(settings.trained_on)
        if settings.get("model") and settings.get("test_dataloader"):
            try:
                meta["config"] = storable_config(settings)
            except InputError as error:
                print(f"note: {target} will need its config beside it: {error}", file=sys.stderr)
    save_weights(target, checkpoint["state_dict"], meta, float16)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", type=Path, help="a .pth file that train.py wrote")
    parser.add_argument("output", type=Path, help="the .safetensors file to write")
    parser.add_argument("--float16", action="store_true", help="halve the size")
    parser.add_argument(
        "--config",
        type=Path,
        help="store this config instead of the training run's, which names your folders",
    )
    args = parser.parse_args()
    try:
        export(args.checkpoint, args.output, args.config, args.float16)
    except (InputError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    print(f"{args.output}: {args.output.stat().st_size / 2**20:.2f} MiB")
    return 0


if __name__ == "__main__":
    sys.exit(main())
