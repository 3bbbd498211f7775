"""list_ops.py OUTPUT COMPILER [FLAGS...]: writes OP(Name) for every tag in tensorlab::op, as the compiler sees them."""

import re
import subprocess
import sys
from pathlib import Path

HEADERS = ["tensorlab.hpp", "distributed/group.hpp", "linalg.hpp"]

output, *compiler = sys.argv[1:]
source = subprocess.run(
    [*compiler, "-E", "-P", "-x", "c++", "-"],
    input="".join(f"#include <tensorlab/{header}>\n" for header in HEADERS),
    capture_output=True,
    text=True,
    check=True,
).stdout


def tags_from(start):
    depth = 1
    for token in re.compile(r"[{}]|(?P<template>> *\n *)?\bstruct (?P<name>\w+)").finditer(source, start):
        depth += {"{": 1, "}": -1}.get(token[0], 0)
        if depth == 0:
            return
        if depth == 1 and token["name"] and not token["template"]:
            yield token["name"]


names = {name for block in re.finditer(r"namespace (tensorlab::)?op \{", source) for name in tags_from(block.end())}
Path(output).write_text("".join(f"OP({name})\n" for name in sorted(names)))
