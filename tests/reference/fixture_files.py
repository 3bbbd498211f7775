"""What the writers of a release's model folders and checkpoints share."""

import json
import math
import random
import struct
import tarfile
import wave
from pathlib import Path

PERIOD = 251


def write_clip(path: Path, sweep: int = 9000) -> None:
    """A second of a rising tone over noise. It rises more slowly for a larger `sweep`."""
    noise = random.Random(0)
    samples = [round(9000 * math.sin(i * i / sweep) + noise.uniform(-900, 900)) for i in range(8000)]
    with wave.open(str(path), "wb") as clip:
        clip.setparams((1, 2, 8000, 0, "NONE", ""))
        clip.writeframes(struct.pack(f"<{len(samples)}h", *samples))


def make_periodic(path: Path) -> None:
    """Makes the matrices and kernels of a safetensors file periodic, and drops the checksums that no longer hold.

    The period is prime, so that 60 MB of them compress well and a change of their layout still shows.
    """
    content = path.read_bytes()
    start = 8 + struct.unpack("<Q", content[:8])[0]
    header, data = json.loads(content[8:start]), bytearray(content[start:])
    del header["__metadata__"]
    draws = random.Random(1)
    for key, entry in header.items():
        if len(entry["shape"]) < 2:
            continue
        scale = 2.0 ** -round(math.log2(math.prod(entry["shape"][1:])) / 2)
        steps = [step % 8 / 2 - 1.75 for step in range(PERIOD)]
        draws.shuffle(steps)
        values = [scale * step for step in steps]
        # Adam's moments are those of small gradients, so that the later steps weigh in.
        if key.endswith(".exp_avg"):
            values = [value / 64 for value in values]
        elif key.endswith(".exp_avg_sq"):
            values = [(value / 64) ** 2 for value in values]
        period = struct.pack(f"<{PERIOD}f", *values)
        begin, end = entry["data_offsets"]
        data[begin:end] = (period * ((end - begin) // len(period) + 1))[: end - begin]
    text = json.dumps(header).encode()
    path.write_bytes(struct.pack("<Q", len(text)) + text + data)


def add_file(archive: tarfile.TarFile, root: Path, path: Path) -> None:
    """Without an owner or a time."""
    entry = tarfile.TarInfo(str(path.relative_to(root)))
    entry.size = path.stat().st_size
    with path.open("rb") as file:
        archive.addfile(entry, file)
