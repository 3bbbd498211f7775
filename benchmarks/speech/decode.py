"""Times the beam search beside pyctcdecode, on a wav2vec2 model's logits for recordings with noise added.

Each recording has its transcript in a .txt beside it. The ARPA model must be in lower case. It needs numpy, soundfile,
pyctcdecode, kenlm and jiwer. Keep the machine otherwise idle.
"""

import argparse
import json
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import jiwer
import numpy as np
import pyctcdecode
import soundfile

LM_WEIGHT, WORD_SCORE = 0.5, 1.0  # as in decode.cpp


def noisy_logits(args: argparse.Namespace, snr: float, work: Path) -> list[Path]:
    random = np.random.default_rng(0)
    files = [work / f"{i}.wav" for i in range(len(args.audio) * args.draws)]
    for target, source in zip(files, args.audio * args.draws, strict=True):
        samples, rate = soundfile.read(source)
        noise = random.normal(0, samples.std() * 10 ** (-snr / 20), samples.shape)
        soundfile.write(target, samples + noise, rate, "FLOAT")
    subprocess.run(
        [args.bin / "tensorlab-speech", "logits", args.folder, *files, "--out", work], check=True, capture_output=True
    )
    return [file.with_suffix(".npy") for file in files]


def peer_for(args: argparse.Namespace) -> Any:
    ids = json.loads((args.folder / "vocab.json").read_text())
    labels = [token.lower() for token in sorted(ids, key=ids.get)]
    start = time.perf_counter()
    decoder = pyctcdecode.build_ctcdecoder(labels, str(args.arpa), alpha=LM_WEIGHT, beta=WORD_SCORE)
    print(f"pyctcdecode loads the model in {time.perf_counter() - start:.1f} s")
    return decoder, labels


def greedy(logits: np.ndarray, labels: list[str]) -> str:
    best = logits.argmax(axis=1)
    tokens = [labels[label] for label in best[np.diff(best, prepend=-1) != 0]]
    return "".join(token for token in tokens if len(token) == 1).replace("|", " ")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the wav2vec2 model")
    parser.add_argument("arpa", type=Path)
    parser.add_argument("audio", type=Path, nargs="+")
    parser.add_argument(
        "--bin", type=Path, default=Path(__file__).parents[2] / "build/bin", help="the programs' folder"
    )
    parser.add_argument("--beam", type=int, default=100)
    parser.add_argument("--snr", type=float, nargs="+", default=[100, 10, 5, 0], help="in dB")
    parser.add_argument("--draws", type=int, default=3, help="of the noise for each recording")
    args = parser.parse_args()

    references = [file.with_suffix(".txt").read_text().lower().strip() for file in args.audio] * args.draws
    words = sum(len(text.split()) for text in references)

    def errors(texts: list[str]) -> int:
        return round(jiwer.wer(references, [text.lower() for text in texts]) * words)

    peer, labels = peer_for(args)
    both = "tensorlab | pyctcdecode | tensorlab ms | pyctcdecode ms"
    print(f"| SNR, dB | Errors in {words} words: greedy | {both} | Times as fast |")
    for snr in args.snr:
        with tempfile.TemporaryDirectory() as work:
            files = noisy_logits(args, snr, Path(work))
            command = [args.bin / "tensorlab-bench-decode", args.folder, args.arpa, str(args.beam), *files]
            ours = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
            logits = [np.load(file) for file in files]
        start = time.perf_counter()
        theirs = [peer.decode(clip, beam_width=args.beam) for clip in logits]
        seconds = time.perf_counter() - start
        counts = [errors([greedy(clip, labels) for clip in logits]), errors(ours["texts"]), errors(theirs)]
        cells = [f"{snr:g}", *counts, f"{1000 * ours['decode_seconds']:.0f}", f"{1000 * seconds:.0f}"]
        print("|", " | ".join(map(str, cells)), f"| {seconds / ours['decode_seconds']:.0f} |", flush=True)
    size = args.arpa.stat().st_size / 1e6
    print(f"tensorlab loads its {size:.0f} MB in {ours['load_seconds']:.1f} s, with a peak of {ours['peak_mb']:.0f} MB")


if __name__ == "__main__":
    main()
