"""Runs a speech model in a runtime that has a Python interface, and prints a line of JSON for each clip."""

import argparse
import json
import os
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import soundfile

Transcribe = Callable[[np.ndarray], str]
Network = Callable[[np.ndarray], np.ndarray]
THREADS = len(os.sched_getaffinity(0))


def model_type(folder: Path) -> str:
    return str(json.loads((folder / "config.json").read_text())["model_type"])


def front_end(folder: Path) -> Network:
    """From samples to a CTC network's input. It uses only NumPy, since PyTorch would add to every peer's start-up."""
    if model_type(folder) == "wav2vec2":
        return lambda samples: ((samples - samples.mean()) / np.sqrt(samples.var() + 1e-7))[None]
    bins = json.loads((folder / "config.json").read_text())["encoder_config"]["num_mel_bins"]
    step = np.log(6.4) / 27  # Slaney's mel scale is linear up to 1 kHz, which is 15 mel
    mels = np.linspace(0, 15 + np.log(8) / step, bins + 2)
    edges = np.where(mels < 15, mels * 200 / 3, 1000 * np.exp(step * (mels - 15)))
    hertz = np.linspace(0, 8000, 257)
    triangles = [np.interp(hertz, edges[i : i + 3], [0, 2 / (edges[i + 2] - edges[i]), 0]) for i in range(bins)]
    filters, window = np.array(triangles, "float32").T, np.pad(np.hanning(400), 56).astype("float32")

    def log_mel(samples: np.ndarray) -> np.ndarray:
        emphasised = np.pad(np.append(samples[:1], samples[1:] - 0.97 * samples[:-1]), 256)
        frames = np.lib.stride_tricks.sliding_window_view(emphasised, 512)[::160][: len(samples) // 160]
        logs = np.log(np.abs(np.fft.rfft(frames * window)) ** 2 @ filters + 2**-24)
        return ((logs - logs.mean(0)) / (logs.std(0, ddof=1) + 1e-5)).astype("float32")[None]

    return log_mel


def ctc_network(folder: Path, converted: Path, runtime: str) -> Network:
    if runtime == "transformers":
        import torch
        import transformers

        model = transformers.AutoModelForCTC.from_pretrained(folder, dtype=torch.float32).eval().requires_grad_(False)
        return lambda x: model(torch.from_numpy(x)).logits.numpy()
    if runtime == "openvino":
        import openvino

        settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": THREADS}
        compiled = openvino.Core().compile_model(converted / "float.onnx", "CPU", settings)
        return lambda x: compiled(x)[0]
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    session = onnxruntime.InferenceSession(converted / ("int8.onnx" if "int8" in runtime else "float.onnx"), options)
    return lambda x: session.run(None, {"input": x})[0]


def load_ctc(folder: Path, converted: Path, runtime: str) -> Transcribe:
    features, network = front_end(folder), ctc_network(folder, converted, runtime)
    if (folder / "vocab.json").exists():
        numbers = json.loads((folder / "vocab.json").read_text())
    else:
        numbers = json.loads((folder / "tokenizer.json").read_text())["model"]["vocab"]
    tokens = {number: token.replace("|", " ").replace("\u2581", " ") for token, number in numbers.items()}
    letters = {number: token for number, token in tokens.items() if not token.startswith("<")}

    def transcribe(samples: np.ndarray) -> str:
        best = network(features(samples))[0].argmax(-1)
        return "".join(letters.get(number, "") for number in best[np.diff(best, prepend=-1) != 0])

    return transcribe


def load_whisper(folder: Path, converted: Path, runtime: str) -> Transcribe:
    if runtime == "transformers":
        import torch
        import transformers

        processor = transformers.AutoProcessor.from_pretrained(folder)
        model = transformers.WhisperForConditionalGeneration.from_pretrained(folder, dtype=torch.float32).eval()

        @torch.inference_mode()
        def generate(samples: np.ndarray) -> str:
            features = processor(samples, sampling_rate=16000, return_tensors="pt").input_features
            return str(processor.batch_decode(model.generate(features, language="en"), skip_special_tokens=True)[0])

        return generate
    if runtime.startswith("whisper.cpp"):
        from pywhispercpp.model import Model

        file = converted / ("ggml-q8_0.bin" if "int8" in runtime else "ggml-f16.bin")
        settings = {"language": "en", "n_threads": THREADS, "no_timestamps": True, "temperature_inc": 0}
        cpp = Model(str(file), print_progress=False, redirect_whispercpp_logs_to=None, **settings)
        return lambda samples: " ".join(segment.text for segment in cpp.transcribe(samples))
    # CTranslate2 imports these for its converters if they are installed, which a deployment would avoid.
    sys.modules.update(dict.fromkeys(["torch", "transformers"]))  # type: ignore[arg-type]
    from faster_whisper import WhisperModel

    kind = "int8" if "int8" in runtime else "float32"
    fast = WhisperModel(str(converted / kind), device="cpu", compute_type=kind, cpu_threads=THREADS)
    greedy = {"language": "en", "beam_size": 1, "temperature": 0, "without_timestamps": True}
    return lambda samples: "".join(segment.text for segment in fast.transcribe(samples, **greedy)[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runtime")
    parser.add_argument("folder", type=Path)
    parser.add_argument("converted", type=Path, help="The folder that convert.py wrote.")
    parser.add_argument("clips", type=Path, nargs="+", help="Recordings of one channel at 16 kHz.")
    parser.add_argument("--runs", type=int, default=0, help="Time this many runs after the first.")
    args = parser.parse_args()
    load = load_whisper if model_type(args.folder) == "whisper" else load_ctc
    transcribe = load(args.folder, args.converted, args.runtime)
    for clip in args.clips:
        samples, _ = soundfile.read(clip, dtype="float32")
        text, times = transcribe(samples), []
        for _ in range(args.runs):
            start = time.perf_counter()
            transcribe(samples)
            times.append(time.perf_counter() - start)
        print(json.dumps({"seconds": statistics.median(times) if times else None, "text": text.strip()}), flush=True)


if __name__ == "__main__":
    main()
