"""Reads the public declarations of the headers, with their doc comments."""

import ctypes
import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from clang import cindex
from clang.cindex import AccessSpecifier, Cursor, CursorKind

HEADERS = Path(__file__).resolve().parents[2] / "include" / "tensorlab"
CLASSES = {CursorKind.STRUCT_DECL, CursorKind.CLASS_DECL, CursorKind.CLASS_TEMPLATE}
FUNCTIONS = {
    CursorKind.FUNCTION_DECL,
    CursorKind.FUNCTION_TEMPLATE,
    CursorKind.CXX_METHOD,
    CursorKind.CONSTRUCTOR,
    CursorKind.CONVERSION_FUNCTION,
}
TEMPLATE_PARAMETERS = {CursorKind.TEMPLATE_TYPE_PARAMETER, CursorKind.TEMPLATE_NON_TYPE_PARAMETER}
NO_MEMBERS = {CursorKind.CXX_ACCESS_SPEC_DECL, CursorKind.DESTRUCTOR, CursorKind.STATIC_ASSERT}
INLINE_NAMESPACES = {"host_only", "baseline", "without_ffmpeg"}

# These stand for the CUDA toolkit, so that the reference is the same on a machine without one.
CUDA_TYPES = "using cudaStream_t = struct CUstream_st*;\n"
CUDA_RUNTIME = """namespace tensorlab::detail::gpu {
struct Slot;
struct PrivatePool {};
struct Current {};
inline Current current[1];
}"""


@dataclass
class Declaration:
    name: str
    header: str
    text: str
    doc: str
    is_function: bool
    members: list["Declaration"] = field(default_factory=list)


@cache
def source_of(path: str) -> bytes:
    return Path(path).read_bytes()


def doc_of(cursor: Cursor) -> str:
    """The /// lines above it, or the ///< after it."""
    lines = source_of(cursor.location.file.name).decode().splitlines()
    first, last = cursor.extent.start.line - 1, cursor.extent.end.line - 1
    if cursor.kind == CursorKind.ENUM_CONSTANT_DECL and "enum " in lines[first]:
        return ""
    if cursor.kind not in CLASSES and "///<" in lines[last]:
        return lines[last].partition("///<")[2].strip()
    above: list[str] = []
    while lines[first - 1].strip().startswith("///"):
        first -= 1
        above.insert(0, lines[first].strip().removeprefix("///").removeprefix(" "))
    return "\n".join(above)


def printed(cursor: Cursor) -> str:
    """The declaration as the compiler sees it, without its body. The bindings lack these calls."""
    library = cindex.conf.lib
    library.clang_getCursorPrintingPolicy.argtypes = [Cursor]
    library.clang_getCursorPrintingPolicy.restype = ctypes.c_void_p
    library.clang_PrintingPolicy_setProperty.argtypes = [ctypes.c_void_p, ctypes.c_int, ctypes.c_uint]
    library.clang_getCursorPrettyPrinted.argtypes = [Cursor, ctypes.c_void_p]
    library.clang_getCursorPrettyPrinted.restype = cindex._CXString
    policy = library.clang_getCursorPrintingPolicy(cursor)
    terse_output = 17
    library.clang_PrintingPolicy_setProperty(policy, terse_output, 1)
    text = cindex._CXString.from_result(library.clang_getCursorPrettyPrinted(cursor, policy))
    return re.sub(r" (&+|\*)(?=\w)", r"\1 ", text)


def up_to_body(text: str, is_function: bool) -> str:
    depth = 0
    for at, letter in enumerate(text):
        starts_initialisers = is_function and text[at - 1 : at + 2] == " : "
        if depth == 0 and (letter == "{" or starts_initialisers):
            return text[:at]
        depth += (letter in "([") - (letter in ")]")
    return text


def without_detail(text: str) -> str:
    """Types that users do not name become `auto`, and such constraints and bases go."""
    arguments = r"(?:<(?:[^<>]|<(?:[^<>]|<[^<>]*>)*>)*>)?"
    text = re.sub(rf" requires detail::\w+{arguments}", "", text)
    text = re.sub(r"( final)? : (public )?detail::.*", "", text)
    text = re.sub(r"detail::[\w:]+(?=(\.\.\.)? [A-Z]\w*[,>])", "class", text)
    return re.sub(rf"detail::[\w:]+{arguments}", "auto", text)


def text_of(cursor: Cursor) -> str:
    text = source_of(cursor.location.file.name)[cursor.extent.start.offset : cursor.extent.end.offset].decode()
    is_function = cursor.kind in FUNCTIONS
    if is_function and re.match(r"TENSORLAB_(?!HOST_DEVICE)|$", text):
        text = printed(cursor)
    text = re.sub(r"//.*|\[\[.*?\]\] ?|TENSORLAB_HOST_DEVICE |\binline |\bstd::(?=u?int\d)", "", text)
    text = " ".join(re.sub(r"/\*(\w+)\*/", r"\1", text).split())
    text = re.sub(r" requires requires\(.*?\) \{.*?\}", "", text, count=1)
    if is_function or cursor.kind in CLASSES or cursor.kind == CursorKind.ENUM_DECL:
        text = up_to_body(text, is_function or cursor.kind == CursorKind.ENUM_DECL)
    elif cursor.kind == CursorKind.CONCEPT_DECL or "detail::" in text or "= [" in text or len(text) > 160:
        text = re.sub(rf"(\b{cursor.spelling})( = |\{{).*", r"\1", text)
    return without_detail(text.strip())


def is_internal(cursor: Cursor) -> bool:
    given = [child for child in cursor.get_children() if child.kind == CursorKind.PARM_DECL]
    takes_detail = any(re.match("(const )?detail::", each.type.spelling) for each in given)
    holds_detail = cursor.kind == CursorKind.FIELD_DECL and "detail::" in cursor.type.spelling
    return takes_detail or holds_detail or doc_of(cursor).startswith("Internal")


def is_compiled(cursor: Cursor) -> bool:
    """Whether it only defines a function that was declared before, with its comment and default arguments."""
    return source_of(cursor.location.file.name).startswith(b"TENSORLAB_COMPILED", cursor.extent.start.offset)


def members_of(cursor: Cursor) -> Iterator[Declaration]:
    for child in cursor.get_children():
        if child.kind == CursorKind.CXX_BASE_SPECIFIER:
            names = [each for each in child.get_children() if each.kind != CursorKind.NAMESPACE_REF]
            base = names[0].referenced if names else None
            if base is not None and base.semantic_parent.spelling == "detail":
                yield from (member for member in members_of(base) if not member.name.startswith(base.spelling))
        elif child.kind == CursorKind.FRIEND_DECL:
            friends = [each for each in child.get_children() if each.spelling.startswith("operator")]
            yield from (declaration(each, each.spelling) for each in friends)
        elif child.kind.is_declaration() and child.kind not in NO_MEMBERS | TEMPLATE_PARAMETERS:
            is_public = child.access_specifier == AccessSpecifier.PUBLIC or cursor.kind == CursorKind.ENUM_DECL
            if not is_public or is_internal(child) or child.spelling in ("for_each_member", "tensorlab_member_types"):
                continue
            member = declaration(child, child.spelling)
            if not re.search(r"= delete$|&.*= default$|^using \S+::\w+$", member.text):
                yield member


def declaration(cursor: Cursor, name: str) -> Declaration:
    header = str(Path(cursor.location.file.name).relative_to(HEADERS))
    has_members = cursor.kind in CLASSES or cursor.kind == CursorKind.ENUM_DECL
    members = list(members_of(cursor)) if has_members else []
    # Of fields that are declared together, the last has the text of all.
    members = [each for each in members if not any(other.text.startswith(f"{each.text}, ") for other in members)]
    return Declaration(name, header, text_of(cursor), doc_of(cursor), cursor.kind in FUNCTIONS, members)


def declarations_in(scope: Cursor, prefix: str) -> Iterator[Declaration]:
    for child in scope.get_children():
        if child.location.file is None or not child.location.file.name.startswith(str(HEADERS)):
            continue
        if child.kind == CursorKind.NAMESPACE:
            if child.spelling in INLINE_NAMESPACES or child.spelling == "tensorlab":
                yield from declarations_in(child, prefix)
            elif child.spelling not in ("detail", "op"):
                yield from declarations_in(child, f"{prefix}{child.spelling}::")
        elif child.spelling.isidentifier() or child.spelling.startswith("operator"):
            if child.semantic_parent.kind != CursorKind.NAMESPACE or is_internal(child) or is_compiled(child):
                continue
            found = declaration(child, prefix + child.spelling)
            is_specialisation = re.search(rf"(struct|bool) {re.escape(child.spelling)}<", found.text)
            is_announcement = child.kind in CLASSES and not child.is_definition() and not found.doc
            if not is_specialisation and not is_announcement and child.kind != CursorKind.USING_DECLARATION:
                yield found


def public_declarations() -> list[Declaration]:
    headers = [*sorted(HEADERS.rglob("*.hpp")), HEADERS / "backend/cuda/stream.cuh"]
    source = CUDA_TYPES + "".join(f'#include "{path}"\n' for path in headers if path.name != "mpi.hpp")
    allocate = HEADERS / "core/allocate.hpp"
    guard = "#if defined(TENSORLAB_HAS_CUDA)"
    replaced = [
        ("all.cpp", source),
        (str(HEADERS / "backend/cuda/runtime.cuh"), CUDA_RUNTIME),
        (str(allocate), "#if 1".ljust(len(guard)).join(allocate.read_text().rsplit(guard, 1))),
    ]
    builtins = subprocess.check_output(["clang++-19", "-print-resource-dir"], text=True).strip()
    flags = ["-std=c++20", "-w", f"-I{HEADERS.parent}", f"-resource-dir={builtins}"]
    unit = cindex.Index.create().parse("all.cpp", flags, replaced, cindex.TranslationUnit.PARSE_SKIP_FUNCTION_BODIES)
    if unit.diagnostics:
        raise SystemExit("\n".join(map(str, unit.diagnostics)))
    # Each instance of a variable template comes too, with the template's text.
    return list({(each.name, each.text): each for each in declarations_in(unit.cursor, "")}.values())
