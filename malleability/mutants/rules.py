"""The rules by which a fault is planted: each is a pattern of C, and what replaces it."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

_Replacement = str | Callable[[re.Match[str]], str]

_BRACKETS = r"\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)"
_NUMBER = r"(?<![\w.%])(0x[0-9a-f]+|\d+)(?=u?\b)"
_OPERAND = rf"!?(?:[\w.\[\]]|->|{_BRACKETS})+(?: [<>=!]=? (?:[\w.\[\]]|->|{_BRACKETS})+)?"

RULES: dict[str, tuple[tuple[str, _Replacement], ...]] = {
    "dropped carry": (
        (r" \+ (carry|addend|\*high)\b(?![\[(])", ""),
        (rf" \+ (19 \* )?\(\w+\)\([^()]* >> \d+\)| \+ 19 \* {_BRACKETS}", ""),
        (r"\bcarry >>= [^;]+", "carry = 0"),
        (r"(?<= )= (carry|next);", "= 0;"),
        (r"\b(adc|sbb) \$0, %\[\w+\]", "nop"),
        (r"\badc (?=%)", "add "),
        (r"\bsbb (?=%\[b)", "sub "),
    ),
    "comparison off by one": (
        (r"(?<= )[<>]=(?= )", lambda found: found[0][0]),
        (r"(?<= )[<>](?= )", lambda found: found[0] + "="),
    ),
    "missing step": (
        (rf"(?m)(?<=^    ) *\w+{_BRACKETS};", ";"),
        (r"(?m)(?<=^    ) *[\w\[\]>.-]+ [-+&|^]= [^;]+;", ";"),
    ),
    "missing check": (
        (rf"(?<=\bif ){_BRACKETS}", "(0)"),
        (rf"(?<=[( ]){_OPERAND} (&&|\|\|)\s+(?=\S)", ""),
        (rf" (&&|\|\|)\s+{_OPERAND}(?=[;),])", ""),
    ),
    "wrong constant": (
        (_NUMBER, lambda found: str(int(found[0], 0) + 1)),
        (_NUMBER, lambda found: str(abs(int(found[0], 0) - 1))),
    ),
    "narrow type": (
        (r"\bsize_t(?= \w+ =)", "uint8_t"),
        (r"\bsize_t(?= \w+ =)", "uint16_t"),
        (r"\bdouble_word(?= \w+ =)", "word"),
        (r"(?=\w+->private_length [<>])", "(uint32_t)"),
    ),
}

# Comments, directives and assertions, which hold no code of the product.
_PROSE = re.compile(
    rf"/\*.*?\*/|^#(?:if|elif|include|pragma)[^\n]*|\b(?:CHECK|_Static_assert|PHASE_\w+){_BRACKETS}",
    re.DOTALL | re.MULTILINE,
)


@dataclass(frozen=True)
class Edit:
    rule: str
    start: int
    end: int
    text: str

    def applied(self, source: str) -> str:
        return source[: self.start] + self.text + source[self.end :]

    def describe(self, source: str) -> str:
        """Its line and column, and what it does there."""
        line = source.count("\n", 0, self.start)
        column = self.start - source.rfind("\n", 0, self.start)
        was = " ".join(source[self.start : self.end].split())
        return f"{line + 1}:{column}: `{was}` becomes `{self.text}`"


def edits(source: str) -> Iterator[Edit]:
    code = _PROSE.sub(lambda found: "@" * len(found[0]), source)
    for rule, patterns in RULES.items():
        for pattern, replacement in patterns:
            for found in re.finditer(pattern, code):
                text = replacement(found) if callable(replacement) else replacement
                yield Edit(rule, found.start(), found.end(), text)
