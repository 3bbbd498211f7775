"""shared_state_test.py COMPILER [FLAGS...]: under -fvisibility=hidden, a program shares the libraries' state."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

HEADERS = ["tensorlab.hpp", "io/safetensors.hpp", "data/loader.hpp", "train/trainer.hpp", "diagnostics/profiler.hpp"]
HEADERS += ["distributed/data_parallel.hpp", "data/image_folder.hpp", "speech/training.hpp", "speech/recognizer.hpp"]
# These never change, are the same in each copy, or only keep a message from being repeated.
HARMLESS = re.compile(
    r"guard variable|(vtable|typeinfo|typeinfo name|VTT) for|kernel_label<|::(stack|most|enabled|warned)$"
)

with tempfile.TemporaryDirectory() as folder:
    source, built = Path(folder) / "all.cpp", Path(folder) / "all.o"
    source.write_text("".join(f"#include <tensorlab/{header}>\n" for header in HEADERS))
    flags = ["-fopenmp", "-DTENSORLAB_PREBUILT", "-DTENSORLAB_PREBUILT_SPEECH", "-fvisibility=hidden"]
    subprocess.run([*sys.argv[1:], *flags, "-fkeep-inline-functions", "-c", source, "-o", built], check=True)
    table = subprocess.check_output(["objdump", "--syms", "--demangle", built], text=True)

writable = re.findall(r" \.t?(?:bss|data)(?!\.rel\.ro)\S*\s+[0-9a-f]+ (\.hidden )?(tensorlab::.*)", table)
copies = [name for hidden, name in writable if hidden and not HARMLESS.search(name)]
print("\n".join(f"{name} needs TENSORLAB_SHARED" for name in copies) or f"{len(writable)} variables are shared")
sys.exit(bool(copies) or not writable)
