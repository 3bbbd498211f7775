"""The library's headers, and which of them includes which."""

import os
import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2] / "include" / "tensorlab"
HEADERS = sorted(str(path.relative_to(ROOT)) for path in ROOT.rglob("*") if path.suffix in (".hpp", ".cuh"))


def spelled_includes(header):
    """What stands between the quotes or brackets of each #include, whatever #if it is under."""
    return re.findall(r'^\s*#\s*include\s*["<](.+?)[">]', (ROOT / header).read_text(encoding="utf-8"), re.MULTILINE)


def direct_includes(header):
    for name in spelled_includes(header):
        beside = os.path.normpath(Path(header).parent / name)
        if name.startswith("tensorlab/"):
            yield os.path.normpath(name.removeprefix("tensorlab/"))
        elif beside in HEADERS:
            yield beside


def host_includes(header):
    """Every header that the host compiler reads for this one, but itself."""
    found, waiting = {header}, [header]
    while waiting:
        new = {name for name in direct_includes(waiting.pop()) if name in HEADERS and name.endswith(".hpp")} - found
        found |= new
        waiting.extend(new)
    return found - {header}
