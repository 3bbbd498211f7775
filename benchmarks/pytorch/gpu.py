"""Times PyTorch on a GPU in several precisions, eagerly and with CUDA graphs, and prints a line of JSON for each.

One process measures all of them, since starting PyTorch takes longer than the steps do. A model runs in the faster of
its memory layouts. PyTorch's CTC loss copies its lengths from the host, which a graph cannot hold, so a training step
is two graphs with the loss between them: the forward pass, and the backward pass with the optimizer.
"""

import argparse
import gc
import json
from collections.abc import Callable
from typing import Any

import torch
from bench import LAYOUTS, LOSSES, MODELS, ModelRun, ctc, loss_step, median_seconds, set_tf32

# name: (TF32, whether the model runs in bf16). benchmarks/compare gives tensorlab the same.
PRECISIONS = {"float": ("off", False), "tf32": ("all", False), "bf16": ("all", True)}


def graphed_step(run: ModelRun) -> Callable[[], object]:
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(3):  # the optimizer's state and the libraries' plans must exist before a capture
            run.step()
    torch.cuda.current_stream().wait_stream(stream)
    run.optimizer.zero_grad()

    forward, backward = torch.cuda.CUDAGraph(), torch.cuda.CUDAGraph()
    with torch.cuda.graph(forward, stream=stream):
        logits = run.forward()
    if run.args.infer:
        return forward.replay
    gradient = torch.zeros_like(logits)
    with torch.cuda.graph(backward, pool=forward.pool(), stream=stream):
        logits.backward(gradient)
        run.optimizer.step()
    leaf = logits.detach().requires_grad_()

    def step() -> None:
        forward.replay()
        gradient.copy_(torch.autograd.grad(ctc(leaf, run.labels), leaf)[0])
        backward.replay()

    return step


def measure(args: argparse.Namespace, precision: str, mode: str, layout: str | None) -> dict[str, Any]:
    tf32, bf16 = PRECISIONS[precision]
    set_tf32(tf32)
    torch.manual_seed(0)
    gc.collect()
    if args.workload in LOSSES:
        step = loss_step(args)
    else:
        settings = argparse.Namespace(**vars(args), bf16=bf16, layout=layout, compile=False)
        run = ModelRun(settings, capturable=mode == "graphs")  # it owns the memory that the graphs use
        step = graphed_step(run) if mode == "graphs" else run.step
    result: dict[str, Any] = {"precision": precision, "mode": mode, "layout": layout}
    result["seconds"] = round(median_seconds(step, args), 6)
    if args.device == "cuda" and mode == "eager":
        torch.cuda.reset_peak_memory_stats()  # leaves out the workspaces of cuDNN's search
        step()
        result["device_memory_mb"] = torch.cuda.max_memory_allocated() >> 20
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=[*MODELS, *LOSSES])
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cuda", help="cpu rehearses the eager steps")
    parser.add_argument("--precisions", nargs="+", choices=PRECISIONS, default=list(PRECISIONS))
    parser.add_argument("--batch", type=int)
    parser.add_argument("--frames", type=int, help="frames an utterance; the labels shrink with them")
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--infer", action="store_true", help="forward only, one utterance")
    args = parser.parse_args()
    torch.backends.cudnn.benchmark = True

    layouts: list[str | None] = list(LAYOUTS)
    if args.workload in LOSSES:
        layouts = [None]
    elif args.workload == "wav2vec2":
        layouts = ["nchw"]  # it has no 2-D convolution
    fastest = {}
    for precision in args.precisions:
        result = min((measure(args, precision, "eager", layout) for layout in layouts), key=lambda one: one["seconds"])
        fastest[precision] = result["layout"]
        print(json.dumps(result), flush=True)
    # These come last, since a capture that fails leaves the process unusable.
    if args.device == "cuda" and args.workload in MODELS:
        for precision, layout in fastest.items():
            print(json.dumps(measure(args, precision, "graphs", layout)), flush=True)


if __name__ == "__main__":
    main()
