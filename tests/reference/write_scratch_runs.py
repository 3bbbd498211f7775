"""write_scratch_runs.py PROGRAM ARCHIVE: stopped runs that began without a pretrained model, and how they go on.

PROGRAM is the tensorlab-speech of a release. Each run has its checkpoint, its flags, and the metrics that PROGRAM
wrote when it resumed. scratch-runs-1.tar.xz is that of release 1.0.0, and is never written again.
"""

import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from fixture_files import add_file, make_periodic, write_clip

TEXTS = ["ab cd", "cd", "ba dc", "dc ab"]
# What a run leaves open must keep the default of its release.
RUNS = {
    "defaults": "--valid train.tsv",
    "asrt251": "--model asrt251 --tokens words --epochs 24",
    "asrt261": "--model asrt261 --tokens words --features spectrogram --bins 16",
    "augmented": "--tokens words --spec-augment --speeds 0.9,1,1.1 --dropout 0.2",
}


def main(program: Path, archive: Path) -> None:
    with tempfile.TemporaryDirectory() as temporary, tarfile.open(archive, "w:xz") as packed:
        work = Path(temporary)

        def train(flags: str) -> None:
            subprocess.run([str(program), "train", *flags.split(), "--device", "cpu"], cwd=work, check=True)

        for index in range(len(TEXTS)):
            write_clip(work / f"{index}.wav", 6000 + 3000 * index)
        (work / "train.tsv").write_text("path\ttext\n" + "".join(f"{i}.wav\t{text}\n" for i, text in enumerate(TEXTS)))
        for path in sorted(work.iterdir()):
            add_file(packed, work, path)
        for name, own_flags in RUNS.items():
            flags = f"--train train.tsv --batch 2 --out {name} {own_flags}"
            train(f"{flags} --max-steps 3 --keep-checkpoints 1")
            for path in sorted((work / name).glob("checkpoints/*/*")):
                if path.stem in ("weights", "optimizer"):
                    make_periodic(path)
                add_file(packed, work, path)
            train(f"{flags} --resume")
            (work / f"{name}.flags").write_text(f"{flags}\n")
            add_file(packed, work, work / f"{name}.flags")
            add_file(packed, work, (work / name / "metrics.jsonl").rename(work / f"{name}.jsonl"))


main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]))
