"""headers_test.py host|nvcc public|internal COMPILER [FLAGS...]: each such header compiles alone."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from includes import HEADERS, ROOT, host_includes

WITHOUT_OPENMP = ["tensorlab.hpp", "io/safetensors.hpp", "speech/models.hpp", "linalg.hpp"]
# A header is compiled on top of the first of these that it includes anyway. That hides no missing include, and spares
# most of the time.
PRECOMPILED = [
    "cli/speech/flags/inference.hpp",
    "cli/speech/command.hpp",
    "speech/training/model_setup.hpp",
    "speech/any_recognizer.hpp",
    "speech/model_config.hpp",
    "speech/family.hpp",
    "train/loop.hpp",
    "speech/search.hpp",
    "ops/elementwise.hpp",
    "core/placement.hpp",
    "core/operand.hpp",
    "core/tensor.hpp",
    "core/allocate.hpp",
    "backend/cpu/runtime.hpp",
    "backend/cpu/elementwise.hpp",
    "io/text.hpp",
    "backend/cpu/simd.hpp",
    "data/cursor.hpp",
    "base/registry.hpp",
    "io/file.hpp",
    "base/shape.hpp",
    "base/error.hpp",
]
LEAST_USERS = 3  # for fewer, precompiling costs more than it spares
# clang can store instantiated templates in a precompiled header, where g++ instantiates them again for each header.
# Both read the same standard library. clang warns of the deprecated function that its stable_sort calls.
CLANG = ["clang++-19", "-fpch-instantiate-templates", "-Wno-deprecated-declarations"]
NVCC_FLAGS = ["-x", "cu", "-arch=sm_80", "--extended-lambda", "--expt-relaxed-constexpr", "-ptx"]

# These need a library that may be absent.
OPTIONAL = {
    "distributed/mpi.hpp": "mpi.h",
    "distributed/collectives/communicator.cuh": "nccl.h",
    "distributed/collectives/cuda.cuh": "nccl.h",
}
OPTIONAL |= {header: "CLI/CLI.hpp" for header in HEADERS if header.startswith("cli/")}
OPTIONAL |= {header: "curl/curl.h" for header in HEADERS if header.startswith("cli/hub/")}
OPTIONAL |= {header: "libavformat/avformat.h" for header in HEADERS if header.startswith("io/audio/ffmpeg/")}

kind, part, given_compiler, *given_flags = sys.argv[1:]
COMPILER = [given_compiler, *given_flags]
REFERENCE = "".join(page.read_text(encoding="utf-8") for page in (ROOT.parents[1] / "docs" / "reference").glob("*.md"))
CHOSEN = [header for header in HEADERS if (f"`<tensorlab/{header}>`" in REFERENCE) == (part == "public")]


def source_for(header, path):
    path.write_text(f"#if __has_include(<{OPTIONAL.get(header, 'cstddef')}>)\n#include <tensorlab/{header}>\n#endif\n")
    return path


def has_clang_with_openmp():
    probe = [*CLANG, "-fopenmp", "-fsyntax-only", "-include", "omp.h", "-x", "c++", "/dev/null"]
    return shutil.which(CLANG[0]) and subprocess.run(probe, capture_output=True, check=False).returncode == 0


def compiles(compiler, header, work, *flags):
    command = [*compiler, *flags, source_for(header, work / "alone.cpp")]
    status = subprocess.run(command, check=False).returncode
    if status != 0:
        print(f"{header} does not compile alone with {' '.join(map(str, flags))}", flush=True)
    return status == 0


def check_host(work):
    compiler = [*CLANG, *given_flags] if has_clang_with_openmp() else COMPILER
    includes = {header: host_includes(header) for header in CHOSEN if header.endswith(".hpp")}
    bases: dict[str, tuple[str, ...]] = dict.fromkeys(includes, ())
    for name in PRECOMPILED:
        users = [header for header, base in bases.items() if not base and name in includes[header]]
        if len(users) >= LEAST_USERS:
            path = source_for(name, work / name.replace("/", "-"))
            subprocess.run([*compiler, "-fopenmp", "-x", "c++-header", path, "-o", f"{path}.gch"], check=True)
            bases |= dict.fromkeys(users, ("-include", str(path)))
    for header, base in bases.items():
        yield compiles(compiler, header, work, "-fsyntax-only", "-fopenmp", *base)
    for header in WITHOUT_OPENMP if part == "public" else []:
        yield compiles(COMPILER, header, work, "-fsyntax-only", "-Wall", "-Werror")


def check_nvcc(work):
    for header in CHOSEN:
        if header.endswith(".cuh"):
            yield compiles(COMPILER, header, work, *NVCC_FLAGS, "-o", work / "alone.ptx")


with tempfile.TemporaryDirectory() as folder:
    results = list({"host": check_host, "nvcc": check_nvcc}[kind](Path(folder)))
print(f"{sum(results)} of {len(results)} headers compile alone")
sys.exit(not results or not all(results))
