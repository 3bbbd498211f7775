"""Measures the Cpu back end beside its peers, and prints Markdown tables. benchmarks/run prepares and calls it."""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
PARTS = ["ops", "kernels", "steps", "scaling", "runtimes", "compile"]
SHARED_DATA = HERE.parents[1] / "shared/data"
RECORDINGS = [
    SHARED_DATA / "formats/speech/librivox/0880.wav",
    SHARED_DATA / "formats/speech/LibriSpeech/dev-clean/2412/153948/2412-153948-0000.flac",
    SHARED_DATA / "librispeech/1688-142285-0000.flac",
    SHARED_DATA / "librispeech/1688-142285-0001.flac",
]


def table(titles: list[str], rows: Iterable[list[str]]) -> None:
    print("|", " | ".join(titles), "|\n|---|" + "---:|" * (len(titles) - 1))
    for row in rows:
        print("|", " | ".join(row), "|", flush=True)
    print(flush=True)


def output_of(*command: object, **environment: str) -> str:
    return subprocess.check_output([str(word) for word in command], text=True, env=os.environ | environment)


def seconds_of(*command: object) -> float:
    start = time.perf_counter()
    print(output_of(*command), end="", file=sys.stderr)
    return time.perf_counter() - start


def kernel_results(programs: Path, pattern: str) -> dict[str, dict[str, Any]]:
    """The medians by name, of repetitions in a random order."""
    options = ["format=json", "repetitions=5", "min_time=0.15", "enable_random_interleaving=true", f"filter={pattern}"]
    runs = json.loads(output_of(programs / "tensorlab-bench-kernels", *(f"--benchmark_{option}" for option in options)))
    medians = [run for run in runs["benchmarks"] if run.get("aggregate_name") == "median"]
    medians.sort(key=lambda run: run["family_index"])
    return {run["run_name"].removesuffix("/real_time"): run for run in medians}


def rate(run: dict[str, Any]) -> float:
    """In GFLOP/s or GB/s."""
    return run["work"] / run["real_time"]


def report_kernels(programs: Path, peak: float) -> None:
    results = kernel_results(programs, "gemm|memory|overhead")

    def pairs(kind: str) -> Iterable[tuple[str, float, float]]:
        for name, run in results.items():
            if name.startswith(kind) and name.endswith("/tensorlab"):
                yield name.split("/")[1], rate(run), rate(results[name.replace("/tensorlab", "/peer")])

    table(
        ["Rows x columns x depth", "GFLOP/s", "OpenBLAS", "Share of it", "Share of the peak"],
        ([name, f"{a:.0f}", f"{b:.0f}", f"{a / b:.0%}", f"{a / peak:.0%}"] for name, a, b in pairs("gemm")),
    )
    table(
        ["On 8192 x 8192 floats", "GB/s", "Bare loop", "Share of it"],
        ([f"`{name}`", f"{a:.1f}", f"{b:.1f}", f"{a / b:.0%}"] for name, a, b in pairs("memory")),
    )
    tiny = {name.split("/")[1]: run for name, run in results.items() if name.startswith("overhead")}
    table(["On 2 x 3 floats", "ns"], ([f"`{name}`", f"{run['real_time']:.0f}"] for name, run in tiny.items()))


def report_int8(programs: Path, peak: float) -> None:
    results = kernel_results(programs, "^int8")
    names = [name.removesuffix("/tensorlab") for name in results if name.endswith("/tensorlab")]

    def row(name: str) -> list[str]:
        ours, theirs = (results[f"{name}/{side}"] for side in ("tensorlab", "peer"))
        speeds = [f"{rate(ours):.0f}", f"{rate(theirs):.0f}", f"{rate(ours) / rate(theirs):.2f}"]
        return [name.split("/")[1], *speeds, f"{rate(ours) / peak:.0%}", f"{theirs['wrong']:.0%}"]

    table(["In int8", "GOP/s", "oneDNN", "Times as fast", "Share of the peak", "oneDNN's wrong sums"], map(row, names))


def report_runtimes(programs: Path, recordings: list[Path], peaks: list[float], rounds: int) -> None:
    command = [sys.executable, "-B", HERE / "runtimes/compare_runtimes.py", programs, *recordings]
    subprocess.run([str(word) for word in (*command, "--rounds", rounds, "--peaks", *peaks)], check=True)


def report_ops(programs: Path, ops: list[str], rounds: int) -> None:
    options = ["--bench", str(programs / "tensorlab-bench-ops"), "--rounds", str(rounds)]
    subprocess.run([sys.executable, "-B", str(HERE / "ops/compare_ops.py"), *options, *ops], check=True)


def report_steps(programs: Path, peak: float, rounds: int, chart: Path | None) -> None:
    options = ["--bench", programs / "tensorlab-bench", "--rounds", rounds, "--json"]
    results = [json.loads(line) for line in output_of(sys.executable, HERE / "compare", *options).splitlines()]

    def row(ours: dict[str, Any], theirs: dict[str, Any]) -> list[str]:
        share = ours["flops"] / ours["seconds"] / 1e9 / peak
        times = [f"{1000 * result['seconds']:.0f}" for result in (ours, theirs)]
        ratio = f"{theirs['seconds'] / ours['seconds']:.1f}"
        memory = [str(result["memory_mb"]) for result in (ours, theirs)]
        return [f"`{ours['workload']}`", *times, ratio, f"{share:.0%}" if share else "", *memory]

    titles = ["Workload", "ms", "PyTorch ms", "Times as fast", "Share of the peak", "MiB", "PyTorch MiB"]
    table(titles, (row(*pair) for pair in results))
    if chart:
        from chart import draw  # only this needs matplotlib

        draw(chart, {a["workload"]: b["seconds"] / a["seconds"] for a, b in results if a["flops"]})


def report_scaling(programs: Path, rounds: int) -> None:
    def medians(variants: list[tuple[int, list[object]]]) -> list[float]:
        """For each number of threads and arguments, which take turns."""
        bench = [programs / "tensorlab-bench", "--runs", 3]
        turns = [
            [json.loads(output_of(*bench, *rest, OMP_NUM_THREADS=str(count)))["seconds"] for count, rest in variants]
            for _ in range(rounds)
        ]
        return [statistics.median(times) for times in zip(*turns, strict=True)]

    def row(model: str) -> list[str]:
        one, two = medians([(1, [model]), (2, [model])])
        times = medians([(2, [model, "--frames", 200, "--batch", batch]) for batch in batches])
        each = [f"{1000 * seconds / batch:.1f}" for seconds, batch in zip(times, batches, strict=True)]
        return [f"`{model}`", f"{one / two:.2f}", *each]

    batches = [1, 4, 16, 40]
    titles = ["Step", "Two threads over one", "ms an utterance, batch 1", *map(str, batches[1:])]
    table(titles, map(row, ["asrt251", "asrt251bn", "deepspeech2", "conformer"]))

    def side_by_side(count: int, *command: object) -> str:
        with ThreadPoolExecutor() as pool:
            lines = pool.map(lambda _: output_of(*command, "conformer", "--runs", 20), range(count))
        return f"{1000 * statistics.mean(json.loads(line)['seconds'] for line in lines):.0f}"

    sides: dict[str, list[object]] = {"tensorlab": [programs / "tensorlab-bench"]}
    sides["PyTorch"] = [sys.executable, "-B", HERE / "pytorch/bench.py", "--layout", "nchw"]
    rows = ([name, side_by_side(1, *command), side_by_side(2, *command)] for name, command in sides.items())
    table(["ms a step of the Conformer", "Alone", "Beside a copy of itself"], rows)


def report_compile(rounds: int) -> None:
    from torch.utils import cpp_extension

    folders = [*cpp_extension.include_paths(), HERE.parent / "include"]
    folders += [Path(sys.prefix) / "include", Path(sys.prefix) / "include/torch/csrc/api/include"]  # as conda has them
    compiler = ["g++", "-std=c++20", "-O2", "-march=native", "-fopenmp", "-c", "-o", os.devnull]
    compiler += [f"-idirafter{folder}" for folder in folders]
    model, add = HERE / "compile/tensorlab_model.cpp", HERE / "compile/add.cpp"
    prebuilt = [*compiler, "-DTENSORLAB_PREBUILT"]
    commands = {
        "`libtorch_model.cpp`": [*compiler, HERE / "compile/libtorch_model.cpp"],
        "`tensorlab_model.cpp`, headers alone": [*compiler, model],
        "`tensorlab_model.cpp`, prebuilt": [*prebuilt, model],
        "`add.cpp`, headers alone": [*compiler, add],
        "`add.cpp`, prebuilt": [*prebuilt, add],
    }
    if found := shutil.which("nvcc"):
        nvcc = ["nvcc", "-x", "cu", "-std=c++20", "-O2", "-arch=sm_80", "--extended-lambda", "--expt-relaxed-constexpr"]
        nvcc += ["-Xcompiler=-march=native,-fopenmp", f"-I{HERE.parent / 'include'}", "-c", "-o", os.devnull]
        cuda = ["-DTENSORLAB_PREBUILT_CUDA=800", f"-idirafter{Path(found).resolve().parents[1] / 'include'}"]
        commands["The model on `Cuda<0>`, headers alone, with nvcc"] = [*nvcc, model]
        commands["The model on `Cuda<0>`, prebuilt, with g++"] = [*prebuilt, *cuda, model]
    turns = [[seconds_of(*command) for command in commands.values()] for _ in range(rounds)]
    times = [statistics.median(each) for each in zip(*turns, strict=True)]
    rows = ([name, f"{each:.1f}", f"{each / times[0]:.2f}"] for name, each in zip(commands, times, strict=True))
    table(["File", "Seconds", "Share of the first"], rows)


def report_digits(programs: Path, corpus: Path, script: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        files = ["--train", corpus / "train.tsv", "--valid", corpus / "test.tsv", "--out", Path(folder) / "model"]
        options = ["--model", "asrt251bn", "--tokens", "words", "--bins", 40, "--epochs", 8, "--keep", "last"]
        ours = seconds_of(programs / "tensorlab-speech", "train", *files, *options)
    theirs = seconds_of(sys.executable, "-B", script)
    row = ["Eight epochs", f"{ours:.0f}", f"{theirs:.0f}", f"{theirs / ours:.1f}"]
    table(["Whole process", "Seconds", "PyTorch", "Times as fast"], [row])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, help="the folder of tensorlab-bench and the others")
    parser.add_argument("--only", nargs="*", choices=PARTS, default=PARTS)
    parser.add_argument("--ops", nargs="+", default=[], metavar="OP", help="of the part ops; default: all")
    parser.add_argument("--rounds", type=int, default=3, help="turns that the sides take; the median counts")
    parser.add_argument("--chart", type=Path, help="an SVG file to draw the steps' ratios into")
    parser.add_argument("--digits", nargs=2, type=Path, metavar=("CORPUS", "SCRIPT"), help="also time training on it")
    parser.add_argument("--recordings", nargs="+", type=Path, default=RECORDINGS, help="as for compare_runtimes.py")
    args = parser.parse_args()
    if "ops" in args.only:
        report_ops(args.programs, args.ops, args.rounds)
    if {"kernels", "steps", "runtimes"} & set(args.only):
        results = kernel_results(args.programs, "peak")
        peak, int8_peak = (rate(results[f"peak/{kind}/tensorlab"]) for kind in ("fma", "int8"))
        print(f"The measured peak is {peak:.0f} GFLOP/s in float, and {int8_peak:.0f} GOP/s in int8.\n", flush=True)
    if "kernels" in args.only:
        report_kernels(args.programs, peak)
        report_int8(args.programs, int8_peak)
    if "runtimes" in args.only:
        if all(path.exists() for path in args.recordings):
            report_runtimes(args.programs, args.recordings, [peak, int8_peak], args.rounds)
        else:
            print("The runtimes were skipped, since there are no recordings. Name some with --recordings.\n")
    if "steps" in args.only:
        report_steps(args.programs, peak, args.rounds, args.chart)
    if "scaling" in args.only:
        report_scaling(args.programs, args.rounds)
    if "compile" in args.only:
        report_compile(args.rounds)
    if args.digits:
        report_digits(args.programs, *args.digits)


if __name__ == "__main__":
    main()
