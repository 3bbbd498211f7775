"""Counts what one warm training step asks of a GPU, under the simulator. It measures no time."""

import argparse
import json
import os
import re
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

HERE = Path(__file__).resolve().parent
SMALL = ["--batch", "2", "--frames", "128"]
# The attention models have the sizes of benchmarks/run. The others would take the simulator too long at those.
WORKLOADS = dict.fromkeys(("asrt251", "asrt251bn", "asrt261", "deepspeech2", "ctc-pinyin"), SMALL) | {
    "conformer": [],
    "wav2vec2": [],
}
SECTOR_BYTES = 32


def counts_of(command: list[str]) -> Counter[tuple[str, str]]:
    """By the kind of count, and the kernel's name where it has one."""
    with tempfile.NamedTemporaryFile() as file:
        settings = {"CUDASIM_STATS": file.name, "CUDASIM_RACES": "0"}
        subprocess.run(command, env=os.environ | settings, stdout=subprocess.DEVNULL, check=True)
        stats = json.loads(Path(file.name).read_text())
    counts: Counter[tuple[str, str]] = Counter()
    for name in ("kernel_launches", "library_call_count", "graph_launches", "mallocs", "host_mallocs"):
        counts[name, ""] = stats[name]
    for kernel, sums in stats["kernels"].items():
        counts["bytes", kernel], counts["sectors", kernel] = sums["global_bytes"], sums["global_sectors"]
    return counts


def short_name(mangled: str) -> str:
    name = subprocess.check_output(["c++filt", mangled], text=True).split("(")[0]
    return re.sub(r"\w+::|void ", "", name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("simulator", nargs="?", default=str(HERE.parent / "tests/simulator/run"))
    parser.add_argument("--bench", default=str(HERE.parent / "build/bin/tensorlab-bench"))
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--dtypes", nargs="+", choices=["float", "bf16"], default=["float", "bf16"])
    args = parser.parse_args()
    print("| Step | Graph launches | Kernels | Library calls | Allocations | MB | Below 90% of their sectors |")
    print("|---|---:|---:|---:|---:|---:|---|")
    for workload in args.workloads:
        for dtype in args.dtypes:
            command = [args.simulator, args.bench, workload, "--device", "cuda", "--dtype", dtype]
            command += [*WORKLOADS[workload], "--runs"]
            step = counts_of([*command, "2"]) - counts_of([*command, "1"])
            sectors = {kernel: count for (kind, kernel), count in step.items() if kind == "sectors"}
            shares = {kernel: step["bytes", kernel] / (SECTOR_BYTES * count) for kernel, count in sectors.items()}
            # A kernel with less than a hundredth of the traffic is not worth naming.
            wasteful = [k for k in sectors if shares[k] < 0.9 and sectors[k] > sum(sectors.values()) / 100]
            cells = [step[name, ""] for name in ("graph_launches", "kernel_launches", "library_call_count")]
            cells.append(step["mallocs", ""] + step["host_mallocs", ""])
            cells.append(round(sum(count for (kind, _), count in step.items() if kind == "bytes") / 1e6))
            names = ", ".join(f"`{short_name(kernel)}` {shares[kernel]:.0%}" for kernel in wasteful)
            print(f"| `{workload}`, {dtype} |", " | ".join(map(str, cells)), f"| {names} |", flush=True)


if __name__ == "__main__":
    main()
