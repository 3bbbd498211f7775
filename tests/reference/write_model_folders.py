"""write_model_folders.py PROGRAM ARCHIVE: a model folder of each architecture, with its logits for one clip.

PROGRAM is the tensorlab-speech of the release whose format is to be kept, and it writes every file of the folders.
"""

import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from fixture_files import add_file, make_periodic, write_clip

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


def main(program: Path, archive: Path) -> None:
    with tempfile.TemporaryDirectory() as name, tarfile.open(archive, "w:xz") as packed:
        work = Path(name)

        def run(*arguments: str) -> None:
            subprocess.run([program, *arguments, "--device", "cpu"], cwd=work, check=True)

        write_clip(work / "clip.wav")
        add_file(packed, work, work / "clip.wav")
        (work / "train.tsv").write_text("path\ttext\nclip.wav\tab cd\n")
        for model, flags in MODELS.items():
            train = ["train", "--train", "train.tsv", "--epochs", "1"]
            run(*train, *flags, "--out", "first", "--overwrite")
            make_periodic(next((work / "first").glob("*.safetensors")))
            # A step that is too small to change a weight makes the program save them itself.
            run(*train, "--init", "first", "--lr", "1e-20", "--out", model)
            run("logits", model, "clip.wav", "--out", model)
            (work / "first").rename(work / f"first-{model}")
            for path in sorted((work / model).iterdir()):
                if path.suffix in (".json", ".jsonl", ".safetensors", ".npy"):
                    add_file(packed, work, path)


main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]))
