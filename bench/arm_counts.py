"""Count libedlab's instructions on ARMv7 and AArch64, with and without NEON, as a Markdown table.

QEMU logs each block of code when it translates it, and its address each time that it runs it.
"""

import argparse
import random
import subprocess
from collections.abc import Iterable, Iterator

from edlab.bench.driver import MESSAGE_BYTES
from edlab.build.assets import asset
from edlab.build.platforms import PLATFORMS
from edlab.core.curve import KeyPair

CASES = 64
BATCHES = (4, 64)
TITLES = ("Signing", "Verification", "Prepared key", *(f"Batch of {n}, each" for n in BATCHES))


def _cases() -> bytes:
    draws, cases = random.Random(0), b""
    for _ in range(CASES):
        key, message = KeyPair.from_seed(draws.randbytes(32)), draws.randbytes(MESSAGE_BYTES)
        cases += key.seed + key.public_key + key.sign(message) + message
    return cases


def _between_marks(log: Iterable[str]) -> Iterator[int]:
    sizes: dict[int, int] = {}
    block, count, was_mark = None, 0, False
    for line in log:
        if line.startswith("IN:"):
            block = None
        elif line.startswith("0x"):
            if block is None:
                sizes[block := int(line.partition(":")[0], 16)] = 0
            sizes[block] += 1
        elif line.startswith("Trace"):
            is_mark = line.endswith(" mark\n")
            if is_mark and not was_mark:
                yield count
                count = 0
            count, was_mark = count + sizes[int(line.split("/")[1], 16)], is_mark


def counts(platform: str, compiler: str, flags: list[str], cases: bytes) -> list[int]:
    """For each of TITLES."""
    where, options = PLATFORMS[platform], ["-O2", f"-I{asset('impl/include')}", *flags]
    sources = [*sorted(asset("impl/src").glob("*.c")), asset("bench/driver/counted.c")]
    program = where.toolchain().link(
        where.toolchain(compiler).compile(sources, options), ["-static"]
    )
    command = [*where.emulator, "-d", "in_asm,exec,nochain", str(program), *map(str, BATCHES)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as run:
        assert run.stdin and run.stderr
        run.stdin.write(cases)
        run.stdin.close()
        found = [*_between_marks(map(bytes.decode, run.stderr))][1::2]
    if run.returncode:
        raise SystemExit(f"libedlab gave a wrong result on {platform} with {flags}")
    return [count // items for count, items in zip(found, (1, 1, 1, *BATCHES), strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cc", default="gcc", help="gcc, or the clang of this name")
    compiler, cases = parser.parse_args().cc, _cases()
    print(f"| Build | {' | '.join(TITLES)} |\n{'|---' * (1 + len(TITLES))}|")
    for platform in ("armv7", "aarch64"):
        plain = counts(platform, compiler, [], cases)
        neon = counts(platform, compiler, ["-DEDLAB_BACKEND_NEON"], cases)
        changes = (f"{new:,} ({new / old - 1:+.0%})" for old, new in zip(plain, neon, strict=True))
        print(f"| `{platform}` | {' | '.join(f'{count:,}' for count in plain)} |")
        print(f"| `{platform}`, NEON | {' | '.join(changes)} |")


if __name__ == "__main__":
    main()
