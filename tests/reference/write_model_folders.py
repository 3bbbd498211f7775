"""write_model_folders.py PROGRAM ARCHIVE: a model folder of each architecture, with its logits for one clip.

PROGRAM is the tensorlab-speech of the release whose format is to be kept, and it writes every file of the folders. The
weights repeat with a prime period, so that 60 MB of them compress well and a change of their layout still shows.
"""

import json
import math
import random
import struct
import subprocess
import sys
import tarfile
import tempfile
import wave
from pathlib import Path

PERIOD = 251
MODELS = {
    "asrt251": ["--model", "asrt251", "--tokens", "words", "--bins", "16"],
    "asrt251bn": ["--model", "asrt251bn", "--tokens", "chars", "--bins", "16"],
    "asrt261": ["--model", "asrt261", "--tokens", "words", "--bins", "13", "--features", "mfcc"],
    "deepspeech2": ["--model", "deepspeech2", "--tokens", "chars", "--bins", "16"],
    "wav2vec2": [
        "--init",
        str(Path(__file__).resolve().with_name("wav2vec2-base")),
        "--new-vocab",
        "--tokens",
        "chars",
    ],
}


def write_clip(path: Path) -> None:
    """A second of a rising tone over noise."""
    noise = random.Random(0)
    samples = [round(9000 * math.sin(i * i / 9000) + noise.uniform(-900, 900)) for i in range(8000)]
    with wave.open(str(path), "wb") as clip:
        clip.setparams((1, 2, 8000, 0, "NONE", ""))
        clip.writeframes(struct.pack(f"<{len(samples)}h", *samples))


def replace_weights(path: Path) -> None:
    """Makes the matrices and kernels periodic, and drops the checksums that no longer hold."""
    content = path.read_bytes()
    start = 8 + struct.unpack("<Q", content[:8])[0]
    header, data = json.loads(content[8:start]), bytearray(content[start:])
    del header["__metadata__"]
    draws = random.Random(1)
    for entry in header.values():
        if len(entry["shape"]) < 2:
            continue
        scale = 2.0 ** -round(math.log2(math.prod(entry["shape"][1:])) / 2)
        steps = [step % 8 / 2 - 1.75 for step in range(PERIOD)]
        draws.shuffle(steps)
        period = struct.pack(f"<{PERIOD}f", *(scale * step for step in steps))
        begin, end = entry["data_offsets"]
        data[begin:end] = (period * ((end - begin) // len(period) + 1))[: end - begin]
    text = json.dumps(header).encode()
    path.write_bytes(struct.pack("<Q", len(text)) + text + data)


def main(program: Path, archive: Path) -> None:
    with tempfile.TemporaryDirectory() as name, tarfile.open(archive, "w:xz") as packed:
        work = Path(name)

        def run(*arguments: str) -> None:
            subprocess.run([program, *arguments, "--device", "cpu"], cwd=work, check=True)

        def add(path: Path) -> None:
            entry = tarfile.TarInfo(str(path.relative_to(work)))
            entry.size = path.stat().st_size
            with path.open("rb") as file:
                packed.addfile(entry, file)

        write_clip(work / "clip.wav")
        add(work / "clip.wav")
        (work / "train.tsv").write_text("path\ttext\nclip.wav\tab cd\n")
        for model, flags in MODELS.items():
            train = ["train", "--train", "train.tsv", "--epochs", "1"]
            run(*train, *flags, "--out", "first", "--overwrite")
            replace_weights(next((work / "first").glob("*.safetensors")))
            # A step that is too small to change a weight makes the program save them itself.
            run(*train, "--init", "first", "--lr", "1e-20", "--out", model)
            run("logits", model, "clip.wav", "--out", model)
            (work / "first").rename(work / f"first-{model}")
            for path in sorted((work / model).iterdir()):
                if path.suffix in (".json", ".jsonl", ".safetensors", ".npy"):
                    add(path)


main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]))
