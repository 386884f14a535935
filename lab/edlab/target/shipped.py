"""`[elf]` in a target file: linked Cortex-M firmware, and the calls that make it sign and verify.

A call is written as `f(signature, buffer + 32, u64(length), ref(64)) == 0`. Python's parser reads
it, and nothing evaluates it: it is translated to C, in which every value is one 32-bit word.
"""

import ast
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

MAX_BUFFER_BYTES = 1 << 15

_KEYS = ("seed", "public_key")
_MESSAGE = ("signature", "message", "length")
_LENGTHS = {"public_key_length": 32, "signature_length": 64}
# What each operation gives its calls.
_GIVEN = {
    "start": (),
    "load": _KEYS,
    "sign": (*_KEYS, *_MESSAGE),
    "verify": ("public_key", *_MESSAGE, *_LENGTHS),
}
# Calls that never name one of these cannot do their work, whatever the firmware is like.
_NEEDED = {"load": _KEYS, "sign": _MESSAGE[:2], "verify": ("public_key", *_MESSAGE[:2])}
_FORM = "write FUNCTION(ARGUMENT, …), and perhaps == or != and a number"
_GLUE = """\
#include "edlab_target.h"
#include <string.h>

static uint8_t seed[32], public_key[32];

/* The lab's message about a crash names the function. */
#define TRAP(name) __attribute__((noipa)) static void name(void) {{ __builtin_trap(); }}
#define GUARD 0xa5c3e187u
#define BUFFER(name, size) \\
    static _Alignas(8) struct __attribute__((packed)) {{ \\
        uint8_t bytes[size]; \\
        volatile uint32_t guard; \\
    }} buffer_##name; \\
    TRAP(the_buffer_##name##_is_too_small)

TRAP(a_comparison_in_start_does_not_hold)
{buffers}
__attribute__((always_inline)) static inline uint32_t checked(uint32_t result) {{
{checks}    return result;
}}

__attribute__((constructor)) static void edlab_target_start(void) {{
{guards}{start}}}

edlab_status edlab_target_load(uint8_t result[32], const uint8_t given[32]) {{
    memcpy(seed, given, 32);
{load}    memcpy(seed, given, 32); /* A library may have wiped it. */
    memcpy(result, public_key, 32);
    return EDLAB_OK;
}}

edlab_status edlab_target_sign(uint8_t signature[64], const uint8_t *message, size_t length) {{
{sign}    return EDLAB_OK;
}}

edlab_status edlab_target_verify(const uint8_t *public_key, size_t public_key_length,
                                 const uint8_t *signature, size_t signature_length,
                                 const uint8_t *message, size_t length) {{
{verify}    return EDLAB_OK;
}}
"""
_FOR_EACH_BUFFER = {
    "buffers": "BUFFER({0}, {1})\n",
    "guards": "    buffer_{0}.guard = GUARD;\n",
    "checks": "    if (buffer_{0}.guard != GUARD) the_buffer_{0}_is_too_small();\n",
}
_ON_FAILURE = {"start": "a_comparison_in_start_does_not_hold()", "verify": "return EDLAB_REJECT"}

_Calls = Annotated[list[Annotated[str, Field(max_length=500)]], Field(max_length=32)]
# From a symbol's name or an address, and whether it is called, to its address.
Locate = Callable[[str | int, bool], int]


class Shipped(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    file: Annotated[str, Field(pattern=r"^[^\x00]+$")]
    buffers: dict[
        Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")], Annotated[int, Field(gt=0)]
    ] = {}
    start: _Calls = []
    load: _Calls = []
    sign: _Calls = []
    verify: _Calls = []

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if bool(self.load) != bool(self.sign) or not (self.sign or self.verify):
            raise ValueError("give `load` and `sign`, or `verify`, or all three")
        if sum(self.buffers.values()) > MAX_BUFFER_BYTES:
            raise ValueError(f"the buffers may have {MAX_BUFFER_BYTES:,} bytes in all")
        if taken := self.buffers.keys() & {name for names in _GIVEN.values() for name in names}:
            raise ValueError(f"the lab gives `{min(taken)}` itself: name the buffer otherwise")
        self.glue(lambda *_: 0)
        if self.verify and not isinstance(_parsed(self.verify[-1]), ast.Compare):
            raise ValueError("the last call of `verify` must say what accepts, such as `… == 0`")
        for operation, needed in _NEEDED.items():
            texts = getattr(self, operation)
            if texts and (unused := [name for name in needed if name not in _names(texts)]):
                raise ValueError(f"no call of `{operation}` names `{unused[0]}`")
        return self

    def glue(self, locate: Locate) -> str:
        """The seam, in C. Raises ValueError for a call that cannot be translated."""
        parts = {operation: self._body(operation, locate) for operation in _GIVEN}
        for part, line in _FOR_EACH_BUFFER.items():
            parts[part] = "".join(line.format(*buffer) for buffer in self.buffers.items())
        return _GLUE.format(**parts)

    def _body(self, operation: str, locate: Locate) -> str:
        texts: list[str] = getattr(self, operation)
        names = {name: name for name in _GIVEN[operation]}
        scope = _Scope(names | {name: f"buffer_{name}.bytes" for name in self.buffers}, locate)
        failure, lines = _ON_FAILURE.get(operation, "return EDLAB_ERROR"), []
        for text in texts:
            try:
                lines.append(scope.statement(_parsed(text), failure))
            except ValueError as error:
                raise ValueError(f"{operation}: `{text}`: {error}") from None
        if operation == "verify":  # A function that takes no length cannot be asked about others.
            fixed = (name for name in _LENGTHS if name not in _names(texts))
            lines[:0] = (f"if ({n} != {_LENGTHS[n]}) return EDLAB_UNSUPPORTED;" for n in fixed)
        if not texts and operation != "start":
            lines = ["return EDLAB_UNSUPPORTED;"]
        return "".join(f"    {line}\n" for line in lines)


def _names(texts: list[str]) -> set[str]:
    nodes = (node for text in texts for node in ast.walk(_parsed(text)))
    return {node.id for node in nodes if isinstance(node, ast.Name)}


def _parsed(text: str) -> ast.expr:
    try:
        return ast.parse(text.strip(), mode="eval").body
    except (SyntaxError, RecursionError, MemoryError):
        raise ValueError(_FORM) from None


@dataclass(frozen=True)
class _Scope:
    """`names` has the C for each name that is not a symbol of the firmware's."""

    names: dict[str, str]
    locate: Locate

    def statement(self, node: ast.expr, failure: str) -> str:
        match node:
            case ast.Call(ast.Name("copy"), [_, _, _] as arguments, []):
                words = map(self._word, arguments)
                return "checked((uint32_t)memmove((void *){}, (void *){}, {}));".format(*words)
            case ast.Compare(call, [ast.Eq() | ast.NotEq() as test], [wanted]):
                fails = "!=" if isinstance(test, ast.Eq) else "=="
                return f"if ({self._call(call)} {fails} {self._word(wanted)}) {failure};"
        return f"{self._call(node)};"

    def _call(self, node: ast.expr) -> str:
        match node:
            case ast.Call(ast.Name(name) | ast.Constant(str() | int() as name), arguments, []):
                typed = [self._argument(argument) for argument in arguments]
                kinds = ", ".join(kind for kind, _ in typed) or "void"
                function = f"(uint32_t (*)({kinds})){self.locate(name, True) | 1:#x}u"
                return f"checked(({function})({', '.join(value for _, value in typed)}))"
        raise ValueError(_FORM)

    def _argument(self, node: ast.expr) -> tuple[str, str]:
        match node:
            case ast.Call(ast.Name("u64"), [value], []):
                return "uint64_t", self._word(value)
            case ast.Call(ast.Name("ref"), [value], []):
                return "uint64_t *", f"&(uint64_t){{{self._word(value)}}}"
        return "uint32_t", self._word(node)

    def _word(self, node: ast.expr) -> str:
        match node:
            case ast.Constant(int() as number) if number < 1 << 32:
                return f"{number:#x}u"
            case ast.UnaryOp(ast.USub(), ast.Constant() as number):
                return f"(0 - {self._word(number)})"
            case ast.BinOp(left, ast.Add(), right):
                return f"({self._word(left)} + {self._word(right)})"
            case ast.Name(name) if name in self.names:
                return f"(uint32_t){self.names[name]}"
            case ast.Name(name) | ast.Constant(str() as name):
                return f"{self.locate(name, False):#x}u"
        raise ValueError(
            f"`{ast.unparse(node)}` is not a name, a 32-bit number, a sum, u64(…) or ref(…)"
        )
