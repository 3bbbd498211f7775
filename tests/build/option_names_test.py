"""Below cli/, the library names its options by their fields and holds no flag, and cli/ has a flag for each."""

import re
import sys

from includes import HEADERS, ROOT

TEXTS = {header: (ROOT / header).read_text(encoding="utf-8") for header in HEADERS}
COMMAND_LINE = {header: TEXTS.pop(header) for header in HEADERS if header.startswith("cli/")}
FIELD_AND_FLAG = re.compile(r'\{"([\w:]+)",\s*"(--[a-z0-9-]+)"\}')

# Data that released checkpoints hold, and advice about Docker and Slurm.
FORMER_KEYS = "speech/training/former_keys.hpp"
OF_OTHER_PROGRAMS = ["--gpus all", "srun --mpi=pmix"]

# Comments and literals. Elsewhere, two dashes are an operator.
PROSE = re.compile(r"""//.*|R"(\w*)\((?s:.*?)\)\1"|(?<!\w)'(?:\\.|[^'\\\n])+'|"(?:\\.|[^"\\\n])*\"""")
CSS_VARIABLE = re.compile(r"var\(--\w+\)|--\w+: #")


def flags_in(text):
    prose = CSS_VARIABLE.sub("", "\n".join(found[0] for found in PROSE.finditer(text)))
    for other in OF_OTHER_PROGRAMS:
        prose = prose.replace(other, "")
    return re.findall(r"--[a-z][a-z0-9-]*", prose)


def is_field(name):
    """A name without its struct may be a field of any options."""
    owner, _, field = name.rpartition("::")
    struct = re.compile(rf"^struct {owner or '[A-Za-z]+Options'} {{$(.*?)^}};", re.MULTILINE | re.DOTALL)
    bodies = (body for text in TEXTS.values() for body in struct.findall(text))
    return any(re.search(rf" {field}( =|[;{{])", re.sub("//.*", "", body)) for body in bodies)


def faults():
    for header, text in TEXTS.items():
        if header != FORMER_KEYS:
            yield from (f"{header} holds {flag}; use option_name with the field" for flag in flags_in(text))
    if not flags_in(TEXTS[FORMER_KEYS]):
        yield f"the search for flags misses those of {FORMER_KEYS}"

    code = re.sub(r"^ *//.*", "", "\n".join(TEXTS.values()), flags=re.MULTILINE)
    named = {*re.findall(r'option_name\(\s*"(.+?)"', code), *re.findall(r'"(\w+Options::\w+)"', code)}
    yield from (f"{name} is not a field of the options" for name in sorted(named) if not is_field(name))
    flag_of: dict[str, str] = {}
    for header, text in COMMAND_LINE.items():
        for name, flag in FIELD_AND_FLAG.findall(text):
            if name not in named:
                yield f"{header} has a flag for {name}, which no message names"
            if not re.search(f'[",]{flag}[",]', FIELD_AND_FLAG.sub("", text)):
                yield f"{header} names {name} as {flag}, but adds no such flag"
            if flag_of.setdefault(name, flag) != flag:
                yield f"{name} is both {flag_of[name]} and {flag}"
    yield from (f"no name_fields in cli/ has a flag for {name}" for name in sorted(named - flag_of.keys()))


found = list(faults())
print("\n".join(found) or f"{len(HEADERS)} headers name options by their fields")
sys.exit(bool(found))
