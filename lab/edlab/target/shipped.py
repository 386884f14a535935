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
_FORM = "write FUNCTION(ARGUMENT, …), and perhaps == or != and a number"
_GLUE = """\
#include "edlab_target.h"
#include <string.h>

static uint8_t seed[32], public_key[32];
{buffers}
__attribute__((constructor)) static void edlab_target_start(void) {{
{start}}}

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
_ON_FAILURE = {"start": "__builtin_trap()", "verify": "return EDLAB_REJECT"}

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
        return self

    def glue(self, locate: Locate) -> str:
        """The seam, in C. Raises ValueError for a call that cannot be translated."""
        buffers = (
            f"static _Alignas(8) uint8_t buffer_{name}[{size}];\n"
            for name, size in self.buffers.items()
        )
        bodies = {operation: self._body(operation, locate) for operation in _GIVEN}
        return _GLUE.format(buffers="".join(buffers), **bodies)

    def _body(self, operation: str, locate: Locate) -> str:
        texts: list[str] = getattr(self, operation)
        names = {name: name for name in _GIVEN[operation]}
        scope = _Scope(names | {name: f"buffer_{name}" for name in self.buffers}, locate)
        failure, lines = _ON_FAILURE.get(operation, "return EDLAB_ERROR"), []
        for text in texts:
            try:
                lines.append(scope.statement(_parsed(text), failure))
            except ValueError as error:
                raise ValueError(f"{operation}: `{text}`: {error}") from None
        if operation == "verify":  # A function that takes no length cannot be asked about others.
            fixed = (name for name in _LENGTHS if not any(name in text for text in texts))
            lines[:0] = (f"if ({n} != {_LENGTHS[n]}) return EDLAB_UNSUPPORTED;" for n in fixed)
        if not texts and operation != "start":
            lines = ["return EDLAB_UNSUPPORTED;"]
        return "".join(f"    {line}\n" for line in lines)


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
                return "memmove((void *){}, (void *){}, {});".format(*map(self._word, arguments))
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
                return f"({function})({', '.join(value for _, value in typed)})"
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
