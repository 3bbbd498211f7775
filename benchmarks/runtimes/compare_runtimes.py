"""Times pretrained speech models in tensorlab and in the runtimes that people deploy, and prints Markdown tables."""

import argparse
import difflib
import json
import math
import os
import re
import shutil
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tensorlab/runtimes"
MODELS = ["facebook/wav2vec2-base-960h", "nvidia/parakeet-ctc-0.6b", "openai/whisper-base", "openai/whisper-small"]
CTC_PEERS = ["transformers", "onnxruntime", "openvino", "onnxruntime-int8"]
WHISPER_PEERS = ["transformers", "ctranslate2", "whisper.cpp", "ctranslate2-int8", "whisper.cpp-int8"]
# conda-forge builds whisper.cpp without AVX, which makes it ten times as slow. So its program is run once, for its
# memory, and the times are those of the build in pywhispercpp's wheel.
PROGRAM_PEERS = ["whisper-cli", "whisper-cli-int8"]
THREADS = len(os.sched_getaffinity(0))
Result = dict[str, Any]


def output_of(*command: object) -> str:
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"{done.stderr}{' '.join(map(str, command))} failed with status {done.returncode}")
    return done.stdout


def whisper_cpp(program: str) -> Path:
    prefix = CACHE / "whisper.cpp"
    if not (prefix / "bin/whisper-cli").exists():
        conda = shutil.which("micromamba") or shutil.which("mamba") or shutil.which("conda")
        if conda is None:
            sys.exit("Fetching whisper.cpp needs micromamba, mamba or conda.")
        output_of(conda, "create", "-y", "-p", prefix, "--override-channels", "-c", "conda-forge", "whisper.cpp")
    return prefix / "bin" / program


@dataclass
class Model:
    name: str
    programs: Path

    def __post_init__(self) -> None:
        self.is_whisper = "whisper" in self.name
        self.folder, self.converted = CACHE / self.name / "original", CACHE / self.name / "converted"
        self.runtimes = ["tensorlab", "tensorlab-int8", *(WHISPER_PEERS if self.is_whisper else CTC_PEERS)]

    def prepare(self) -> None:
        """In processes of their own, since a child's peak memory starts at that of its parent."""
        if not (self.converted / "complete").exists():
            fetch = "import sys, huggingface_hub as h; h.snapshot_download(sys.argv[1], local_dir=sys.argv[2], "
            fetch += "allow_patterns=['*.json', '*.txt', 'model.safetensors'])"
            if not (self.folder / "model.safetensors").exists():
                output_of(sys.executable, "-c", fetch, self.name, self.folder)
            self.converted.mkdir(exist_ok=True)
            output_of(sys.executable, "-B", HERE / "convert.py", self.folder, self.converted)
            if self.is_whisper:
                files = [self.converted / f"ggml-{kind}.bin" for kind in ("f16", "q8_0")]
                output_of(whisper_cpp("whisper-quantize"), *files, "q8_0")
            (self.converted / "complete").touch()
        output_of(self.programs / "tensorlab-speech", "quantize", self.folder, "--out", self.own_folder("int8"))

    def own_folder(self, runtime: str) -> Path:
        return self.converted / "tensorlab-int8" if "int8" in runtime else self.folder

    def command(self, runtime: str, clips: list[Path]) -> list[object]:
        """It prints the text of each clip."""
        if runtime.startswith("tensorlab"):
            return [self.programs / "tensorlab-speech", "transcribe", self.own_folder(runtime), *clips, *self.language]
        if runtime in PROGRAM_PEERS:
            file = self.converted / ("ggml-q8_0.bin" if "int8" in runtime else "ggml-f16.bin")
            greedy = ["--beam-size", 1, "--best-of", 1, "--no-fallback", "--no-timestamps", "--no-prints"]
            return [whisper_cpp("whisper-cli"), "-m", file, "-t", THREADS, *self.language, *greedy, *clips]
        return [sys.executable, "-B", HERE / "peers.py", runtime, self.folder, self.converted, *clips]

    @property
    def language(self) -> list[str]:
        return ["--language", "en"] if self.is_whisper else []

    def time_warm(self, runtime: str, clips: list[Path], runs: int) -> list[Result]:
        command = self.command(runtime, clips)
        if runtime.startswith("tensorlab"):
            command[:2] = [self.programs / "tensorlab-bench-transcribe"]
        return [json.loads(line) for line in output_of(*command, "--runs", runs).splitlines()]

    def time_cold(self, runtime: str, clip: Path) -> Result:
        """From the start of a process to its first text, with the files in the page cache."""
        command = [str(word) for word in self.command(runtime, [clip])]
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        assert process.stdout is not None
        while process.stdout.read(1).isspace():
            pass
        seconds = time.perf_counter() - start
        process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        if status != 0:
            sys.exit(f"{' '.join(command)} failed")
        return {"seconds": seconds, "peak_mb": usage.ru_maxrss * 1024 / 1e6}


def make_clips(recordings: list[Path]) -> list[Path]:
    """The first two recordings, and 25 seconds of the others joined."""
    CACHE.mkdir(parents=True, exist_ok=True)
    clips = []
    for name, sources in (("short", recordings[:1]), ("whole", recordings[1:2]), ("long", recordings[2:])):
        clips.append(CACHE / f"{name}.wav")
        inputs = [word for source in sources for word in ("-i", source.resolve())]
        joined = ["-filter_complex", f"concat=n={len(sources)}:v=0:a=1", "-t", 25, "-ar", 16000, "-ac", 1]
        output_of("ffmpeg", "-y", *inputs, *joined, "-bitexact", clips[-1])
    return clips


def check_text(name: str, text: str, reference: str) -> None:
    """A runtime that is set up wrongly could be fast for that reason."""
    words, wanted = (re.findall(r"[a-z']+", each.lower()) for each in (text, reference))
    if difflib.SequenceMatcher(None, words, wanted).ratio() < 0.75:
        sys.exit(f"{name} heard '{text}', but tensorlab heard '{reference}'")


def print_table(titles: list[str], rows: list[list[str]]) -> None:
    print("|", " | ".join(titles), "|\n|---|---|" + "---:|" * (len(titles) - 2))
    print(*("| " + " | ".join(row) + " |" for row in rows), "", sep="\n", flush=True)


def measure(model: Model, clips: list[Path], rounds: int, runs: int) -> tuple[dict[str, list[float]], float]:
    """For each runtime: the time of each clip, that to the first text, and the peak MB. Then clip 2's FLOPs."""
    turns: dict[str, list[list[float]]] = defaultdict(list)
    ours: list[Result] = []
    for _ in range(rounds):
        for runtime in model.runtimes:
            warm, cold = model.time_warm(runtime, clips, runs), model.time_cold(runtime, clips[1])
            ours = ours or warm
            for result, reference in zip(warm, ours, strict=True):
                check_text(runtime, result["text"], reference["text"])
            turns[runtime].append([*(result["seconds"] for result in warm), cold["seconds"], cold["peak_mb"]])
    for runtime in PROGRAM_PEERS if model.is_whisper else []:
        turns[runtime].append([math.inf] * len(clips) + [*model.time_cold(runtime, clips[1]).values()])
    medians = {name: [statistics.median(each) for each in zip(*rows, strict=True)] for name, rows in turns.items()}
    return medians, ours[1]["flops"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, help="The folder of tensorlab-speech and tensorlab-bench-transcribe.")
    parser.add_argument("recordings", type=Path, nargs="+", help="English: a short clip, a longer one, and 25 s more.")
    parser.add_argument("--models", nargs="+", default=MODELS, metavar="OWNER/NAME")
    parser.add_argument("--rounds", type=int, default=3, help="The turns that the runtimes take. The median counts.")
    parser.add_argument("--runs", type=int, default=3, help="The timed runs in each turn.")
    parser.add_argument("--peaks", type=float, nargs=2, metavar="G", help="The peak GFLOP/s in float and in int8.")
    args = parser.parse_args()
    if len(args.recordings) < 3:
        parser.error("at least three recordings are needed")
    clips = make_clips(args.recordings)
    lengths = [f"{(clip.stat().st_size - 44) / 32000:.3g} s" for clip in clips]
    all_rows, ratio_rows = [], []
    for name in args.models:
        model = Model(name, args.programs)
        model.prepare()
        results, flops = measure(model, clips, args.rounds, args.runs)
        short = name.split("/")[1]
        for runtime, (*times, peak_mb) in results.items():
            all_rows.append([short, runtime, *(f"{each:.2f}".replace("inf", "") for each in times), f"{peak_mb:,.0f}"])
            print(*all_rows[-1], file=sys.stderr)
        for is_int8, (ours, kind) in enumerate((("tensorlab", "float"), ("tensorlab-int8", "int8"))):
            peers = [row for peer, row in results.items() if ("int8" in peer) == is_int8 and "tensorlab" not in peer]
            ratios = [f"{min(theirs) / own:.2f}" for own, *theirs in zip(results[ours], *peers, strict=True)]
            share = f"{flops / results[ours][1] / 1e9 / args.peaks[is_int8]:.0%}" if args.peaks else ""
            ratio_rows.append([short, kind, *ratios, share])
    print_table(["Model", "dtype", *lengths, "First text", "Memory", "Share of the peak"], ratio_rows)
    print_table(["Model", "Runtime", *lengths, "First text", "Peak MB"], all_rows)


if __name__ == "__main__":
    main()
