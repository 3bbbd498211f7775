"""Times the 40 most used ops on Cpu in tensorlab and in PyTorch, and prints a table. Keep the machine idle."""

import argparse
import json
import os
import signal
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

HERE = Path(__file__).resolve().parent
# What each op is given. Shapes have their channels last.
OPS = {
    "add": "Two of [8, 256, 768]",
    "mul": "[8, 256, 768] by [768]",
    "div": "[8, 256, 768] by [8, 256, 1]",
    "relu": "[8, 56, 56, 64]",
    "gelu": "[1, 1500, 2048]",
    "silu": "[8, 400, 1024]",
    "tanh": "[8, 256, 768]",
    "exp": "[8, 12, 128, 128]",
    "log": "[8, 3000, 80]",
    "sqrt": "[3072, 768]",
    "pow": "[8, 400, 257] to the power 0.3",
    "softmax": "[4, 12, 256, 256], last axis",
    "layer_norm": "[8, 256, 768]",
    "batch_norm": "[8, 56, 56, 64], evaluation",
    "group_norm": "[2, 64, 64, 320], 32 groups",
    "sum": "[8, 256, 768], first two axes",
    "mean": "[8, 256, 768], last axis",
    "argmax": "[16, 51865], last axis",
    "matmul": "Two of [1024, 1024]",
    "bmm": "[96, 128, 64] by a transposed one",
    "linear": "[4, 128, 768] to 3,072",
    "linear_step": "[1, 1, 768] to 3,072",
    "conv1d": "[1, 3000, 512] to 512, kernel 3, stride 2",
    "conv2d": "[8, 56, 56, 64] to 64, 3x3",
    "depthwise": "[8, 56, 56, 144], 3x3",
    "max_pool2d": "[8, 112, 112, 64], 3x3, stride 2",
    "embedding": "[8, 256] from [30522, 768]",
    "gather": "128 of each row of [2, 12, 128, 512]",
    "cat": "Two of [8, 56, 56, 64], channels",
    "transpose": "A copy of [4, 1500, 512], last two axes",
    "masked_fill": "[8, 12, 128, 128], mask [8, 1, 128, 128]",
    "dropout": "[8, 256, 768], p = 0.1",
    "randn": "[8, 64, 64, 4]",
    "cross_entropy": "[128, 30522]",
    "cumsum": "[16, 51865], last axis",
    "sort": "[4, 51865], last axis",
    "topk": "5 of each row of [5, 51865]",
    "attention": "8 heads of 64, 1,500 queries and keys",
    "attention_step": "The same with one query",
    "lstm": "[8, 100, 256], 512 units",
}
RANDOM_OPS = {"dropout", "randn"}
Result = dict[str, float]
Side = Callable[[str, float], Result]


@contextmanager
def started(command: list[str], threads: int) -> Iterator[Side]:
    """Gives a function that has the program time one op. Between those calls the program is stopped, since idle OpenMP
    threads would spin while the other side is timed."""
    environment = os.environ | {"OMP_NUM_THREADS": str(threads)}
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment
    ) as process:

        def measure(op: str, seconds: float) -> Result:
            assert process.stdin and process.stdout
            process.send_signal(signal.SIGCONT)
            print(op, seconds, file=process.stdin, flush=True)
            if not (answer := process.stdout.readline()):
                sys.exit(f"{' '.join(command)} failed on {op}")
            process.send_signal(signal.SIGSTOP)
            return json.loads(answer)

        try:
            measure("add", 0)  # so that neither side is timed while the other starts
            yield measure
        finally:
            process.kill()


def check_agreement(op: str, ours: Result, theirs: Result) -> None:
    """A checksum weighs the elements with normal draws, so two differ by about the norm of the results' difference."""
    tolerances = {"norm": 1e-2} if op in RANDOM_OPS else {"norm": 1e-4, "checksum": 1e-4}
    for key, tolerance in (tolerances | {"threads": 0}).items():
        if not abs(ours[key] - theirs[key]) <= tolerance * theirs["norm"]:
            sys.exit(f"{op}: {key} is {ours[key]} in tensorlab, but {theirs[key]} in PyTorch")


def median_times(op: str, ours: Side, theirs: Side, rounds: int, seconds: float) -> list[float]:
    turns = [(ours(op, seconds), theirs(op, seconds)) for _ in range(rounds)]
    check_agreement(op, *turns[0])
    return [statistics.median(result["seconds"] for result in results) for results in zip(*turns, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ops", nargs="*", metavar="OP", help="default: all")
    parser.add_argument("--bench", default=str(HERE.parents[1] / "build/bin/tensorlab-bench-ops"))
    parser.add_argument("--rounds", type=int, default=3, help="turns that the two take; the median counts")
    parser.add_argument("--seconds", type=float, default=0.1, help="of one turn")
    parser.add_argument("--threads", type=int, default=os.environ.get("OMP_NUM_THREADS", len(os.sched_getaffinity(0))))
    args = parser.parse_args()
    if unknown := [name for name in args.ops if name not in OPS]:
        parser.error(f"{unknown[0]} is not one of {', '.join(OPS)}")
    if args.rounds < 1 or args.threads < 1:
        parser.error("--rounds and --threads must be at least 1")

    print("| Op | Operands | ms | PyTorch ms | Times as fast |\n|---|---|---:|---:|---:|")
    ratios = {}
    twin = [sys.executable, "-B", str(HERE / "pytorch_ops.py")]
    with started([args.bench], args.threads) as tensorlab, started(twin, args.threads) as pytorch:
        for op in args.ops or OPS:
            ours, theirs = median_times(op, tensorlab, pytorch, args.rounds, args.seconds)
            ratios[op] = theirs / ours
            print(f"| `{op}` | {OPS[op]} | {1000 * ours:.3f} | {1000 * theirs:.3f} | {ratios[op]:.2f} |", flush=True)
    lowest = min(ratios, key=lambda op: ratios[op])
    mean = statistics.geometric_mean(ratios.values())
    print(f"\nThe lowest ratio is {ratios[lowest]:.2f}, for `{lowest}`, and the geometric mean is {mean:.2f}.\n")


if __name__ == "__main__":
    main()
