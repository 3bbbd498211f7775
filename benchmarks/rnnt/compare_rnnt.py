"""Times a transducer's loss with its gradient beside torchaudio on the CPU, and prints a Markdown table.

`plain` starts from logits. `fused` starts from the encoder and the predictor, so PyTorch first runs the joint network.
Each measurement is a process of its own, and its memory is what it adds to the peak resident size, inputs included. It
needs torch and torchaudio from PyPI; conda-forge's torchaudio lacks the loss. Keep the machine otherwise idle.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import time
from pathlib import Path

# Batch, frames, labels, classes, and the joint network's features.
SIZES = {"characters": (16, 150, 60, 29, 256), "subwords": (4, 200, 40, 1024, 512)}
FORMS = ["plain", "fused"]


def peak_megabytes() -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e6


def run_torchaudio(form: str, batch: int, frames: int, count: int, classes: int, features: int, runs: int) -> None:
    import torch
    from torchaudio.functional import rnnt_loss

    before = peak_megabytes()
    labels = torch.randint(classes - 1, (batch, count), dtype=torch.int32)
    lengths = [torch.full((batch,), length, dtype=torch.int32) for length in (frames, count)]
    output = torch.nn.Linear(features, classes)
    joined = [(batch, frames, 1, features), (batch, 1, count + 1, features)]
    shapes = [(batch, frames, count + 1, classes)] if form == "plain" else joined
    inputs = [torch.randn(shape, requires_grad=True) for shape in shapes]

    def seconds_of_step() -> float:
        start = time.perf_counter()
        for leaf in [*inputs, *output.parameters()]:
            leaf.grad = None
        logits = inputs[0] if form == "plain" else output((inputs[0] + inputs[1]).tanh_())
        loss = rnnt_loss(logits, labels, *lengths)
        del logits  # backward does not need them
        loss.backward()
        return time.perf_counter() - start

    seconds_of_step()
    seconds = statistics.median(seconds_of_step() for _ in range(runs))
    print(json.dumps({"seconds": seconds, "megabytes": peak_megabytes() - before}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bench", type=Path, default=Path(__file__).parents[2] / "build/bin/tensorlab-bench-rnnt")
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--runs", type=int, default=3, help="timed steps of each side; the median counts")
    parser.add_argument("--torchaudio", nargs=7, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.torchaudio:
        run_torchaudio(args.torchaudio[0], *map(int, args.torchaudio[1:]))
        return

    def measure(*command: object) -> dict[str, float]:
        environment = os.environ | {"OMP_NUM_THREADS": str(args.threads)}
        return json.loads(subprocess.check_output([str(word) for word in command], env=environment))

    print("| Tokens | Form | ms | torchaudio ms | Times as fast | MB | torchaudio MB | Share of it |")
    print("|---|---|" + "---:|" * 6)
    for name in args.sizes:
        for form in FORMS:
            work = [form, *SIZES[name], args.runs]
            ours, theirs = measure(args.bench, *work), measure(sys.executable, __file__, "--torchaudio", *work)
            times = f"{1000 * ours['seconds']:.1f} | {1000 * theirs['seconds']:.0f}"
            memory = f"{ours['megabytes']:.0f} | {theirs['megabytes']:.0f}"
            speed, share = theirs["seconds"] / ours["seconds"], ours["megabytes"] / theirs["megabytes"]
            print(f"| {name} | {form} | {times} | {speed:.1f} | {memory} | {share:.0%} |", flush=True)


if __name__ == "__main__":
    main()
