"""Times PyTorch on one workload, and prints the same JSON line as tensorlab-bench.

`seconds` is the median of the runs, after two warm-up steps. `memory_mb` is how far the process's peak resident size
rose from just before the model was built. Which memory layout is faster depends on the processor and the workload, so
each runs in a process of its own and the faster is reported.
"""

import argparse
import importlib
import json
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable

import torch
from attention_models import Conformer, Wav2Vec2
from models import Asrt251, Asrt261, DeepSpeech2

# name: (model, batch, frames, bins, labels an utterance)
MODELS: dict[str, tuple[Callable[[], torch.nn.Module], int, int, int, int]] = {
    "asrt251": (Asrt251, 4, 1600, 200, 64),
    "asrt251bn": (lambda: Asrt251(batch_norm=True), 4, 1600, 200, 64),
    "asrt261": (Asrt261, 4, 1600, 200, 64),
    "deepspeech2": (DeepSpeech2, 8, 400, 161, 60),
    "conformer": (Conformer, 8, 400, 40, 7),
    "wav2vec2": (Wav2Vec2, 1, 160000, 1, 100),
}
# name: (batch, frames, classes, labels an utterance)
LOSSES = {"ctc-pinyin": (20, 200, 1422, 64), "ctc-letters": (32, 800, 29, 200)}
LAYOUTS = {"nchw": torch.contiguous_format, "nhwc": torch.channels_last}


def random_labels(batch: int, length: int, classes: int, device: str) -> torch.Tensor:
    return torch.randint(1, classes, (batch, max(length, 1)), device=device)


def ctc(logits: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    batch, frames, _ = logits.shape
    log_probs = logits.float().log_softmax(2).transpose(0, 1)
    return torch.nn.functional.ctc_loss(log_probs, labels, [frames] * batch, [labels.shape[1]] * batch)


def loss_step(args: argparse.Namespace) -> Callable[[], object]:
    batch, usual_frames, classes, length = LOSSES[args.workload]
    frames = args.frames or usual_frames
    logits = torch.randn(args.batch or batch, frames, classes, device=args.device, requires_grad=True)
    labels = random_labels(len(logits), length * frames // usual_frames, classes, args.device)
    return lambda: torch.autograd.grad(ctc(logits, labels), logits)


class ModelRun:
    """A model with its inputs and its optimizer."""

    def __init__(self, args: argparse.Namespace, capturable: bool = False) -> None:
        make, batch, usual_frames, bins, length = MODELS[args.workload]
        model = make().to(args.device, memory_format=LAYOUTS[args.layout]).train(not args.infer)
        frames = args.frames or usual_frames
        batch = args.batch or (1 if args.infer else batch)
        self.args = args
        self.features = torch.randn(batch, frames, bins, device=args.device)
        self.labels = random_labels(batch, length * frames // usual_frames, model.output.out_features, args.device)
        self.optimizer = torch.optim.Adam(model.parameters(), fused=True, capturable=capturable)
        self.model = torch.compile(model) if args.compile else model

    def forward(self) -> torch.Tensor:
        autocast = torch.autocast(self.args.device, torch.bfloat16, enabled=self.args.bf16, cache_enabled=False)
        with autocast, torch.set_grad_enabled(not self.args.infer):
            return self.model(self.features)

    def step(self) -> None:
        logits = self.forward()
        if not self.args.infer:
            self.optimizer.zero_grad()
            ctc(logits, self.labels).backward()
            self.optimizer.step()


def set_tf32(where: str) -> None:
    """As --tf32 of tensorlab-bench. cuDNN's switch also covers PyTorch's recurrent layers."""
    torch.backends.cudnn.allow_tf32 = where != "off"
    torch.backends.cuda.matmul.allow_tf32 = where == "all"


def median_seconds(step: Callable[[], object], args: argparse.Namespace) -> float:
    seconds = []
    for _ in range(2 + args.runs):
        start = time.perf_counter()
        step()
        if args.device == "cuda":
            torch.cuda.synchronize()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds[2:])


def peak_mb() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=[*MODELS, *LOSSES])
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--batch", type=int)
    parser.add_argument("--frames", type=int, help="frames an utterance; the labels shrink with them")
    parser.add_argument("--layout", choices=LAYOUTS)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--infer", action="store_true", help="forward only, one utterance")
    parser.add_argument("--bf16", action="store_true")
    parser.add_argument("--tf32", choices=["off", "conv", "all"], default="conv", help="where a GPU may use TF32")
    parser.add_argument("--compile", action="store_true", help="use torch.compile")
    args = parser.parse_args()

    if args.workload == "wav2vec2":
        args.layout = args.layout or "nchw"  # it has no 2-D convolution
    if args.workload in MODELS and not args.layout:
        lines = [subprocess.check_output([sys.executable, *sys.argv, "--layout", name], text=True) for name in LAYOUTS]
        print(min(lines, key=lambda line: json.loads(line)["seconds"]), end="")
        return

    torch.manual_seed(0)
    torch.set_flush_denormal(True)
    torch.backends.cudnn.benchmark = True
    set_tf32(args.tf32)
    torch.optim.Adam([torch.zeros(1)])  # loads the optimizer's imports, which are not the step's memory
    if args.workload == "wav2vec2":
        importlib.import_module("transformers.models.wav2vec2.modeling_wav2vec2")  # likewise
    before = peak_mb()
    step = loss_step(args) if args.workload in LOSSES else ModelRun(args).step
    result = {
        "workload": args.workload + ("-infer" if args.infer else ""),
        "seconds": round(median_seconds(step, args), 5),
        "memory_mb": peak_mb() - before,
        "threads": torch.get_num_threads(),
        "layout": args.layout,
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
