"""Build and run the libFuzzer targets. As a program, this is `make fuzz`."""

import argparse
import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

from edlab.build.assets import asset
from edlab.build.toolchain import Toolchain
from edlab.core.errors import BuildError, MissingToolError
from edlab.target import catalog

HERE = Path(__file__).resolve().parent
NAMES = ("verify", "batch", "frame")
PARSER = HERE.parents[1] / "traces/firmware/simpleserial.c"

SANITISERS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
# Comparisons within field arithmetic teach the fuzzer nothing, and tracing them is slow.
COVERAGE = ["-fsanitize=fuzzer-no-link", "-fno-sanitize-coverage=trace-cmp"]
# The backends that the default build may not choose, and the processor's flags that each needs.
TUNED = {
    "-DEDLAB_BACKEND_ADX": {"adx", "bmi2"},
    "-DEDLAB_BACKEND_AVX2": {"adx", "bmi2", "avx2"},
    "-DEDLAB_EMULATE_AVX512": {"adx", "bmi2", "avx2"},
    "-DEDLAB_EMULATE_IFMA": {"adx", "bmi2", "avx2"},
}
PORTABLE = ("portable", "field25", "field32", "medium", "small")


def _link(toolchain, sources, flags=()):
    includes = [f"-I{asset('impl/include')}", f"-I{PARSER.parent}"]
    objects = toolchain.compile(sources, ["-O1", *SANITISERS, "-fsanitize=fuzzer", *includes])
    # Older sanitisers fail at random where a position-independent program may be put.
    return toolchain.link(objects, [*SANITISERS, "-fsanitize=fuzzer", "-no-pie", *flags])


@cache
def clang():
    """The first clang that has libFuzzer's runtime."""
    for name in filter(shutil.which, ["clang", *(f"clang-{n}" for n in range(14, 30))]):
        try:
            _link(Toolchain((name,)), [HERE / "frame.c", PARSER])
        except BuildError as error:
            if "libclang_rt" not in str(error):
                raise
        else:
            return Toolchain((name,))
    raise MissingToolError("libFuzzer is not installed (apt-get install clang libclang-rt-dev)")


def program(name, parser=PARSER):
    if name == "frame":
        return _link(clang(), [HERE / "frame.c", parser])
    return _link(clang(), [HERE / f"{name}.c", HERE / "cases.c"], ["-lsodium", "-ldl"])


def library(variant="strict", flags=()):
    """A build of libedlab that asserts its contracts."""
    target = catalog.resolve(f"edlab:{variant}")
    objects = target.objects(clang(), ["-fPIC", "-DEDLAB_CHECKED", *flags])
    return clang().link(objects, ["-shared", "-Wl,-Bsymbolic"], name="libedlab.so")


def every_library():
    """The default build under the sanitisers, and each other that this processor can run."""
    processor = set(Path("/proc/cpuinfo").read_text().split())
    tuned = [flag for flag, needs in TUNED.items() if needs <= processor]
    return [
        library(flags=["-O1", *SANITISERS, *COVERAGE]),
        *(library(flags=[flag, *COVERAGE]) for flag in tuned),
        *(library(name, COVERAGE) for name in PORTABLE),
    ]


def run(fuzzer, libraries, folder, *options, **how):
    """The corpus grows in `folder`, and an input that fails is saved there."""
    (folder / "corpus").mkdir(parents=True, exist_ok=True)
    env = {**os.environ, "EDLAB_BUILDS": "\n".join(map(str, libraries))}
    env["ASAN_OPTIONS"] = "detect_leaks=0"
    command = [fuzzer, "-max_len=1024", "-len_control=0", "-timeout=120", *options]
    return subprocess.run(command, cwd=folder, env=env, text=True, **how)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(NAMES)}")
    parser.add_argument("--seconds", type=int, default=600, help="for each fuzzer")
    parser.add_argument("--replay", type=Path, metavar="FILE", help="run one saved input")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(NAMES):
        parser.error(f"there is no fuzzer named {unknown.pop()}")
    options = [f"-max_total_time={arguments.seconds}", "-entropic_scale_per_exec_time=1", "corpus"]
    for name in arguments.names or NAMES:
        folder = Path("out/fuzz", name)
        libraries = [] if name == "frame" else every_library()
        inputs = [arguments.replay.resolve()] if arguments.replay else options
        if run(program(name), libraries, folder, *inputs).returncode != 0:
            sys.exit(f"{name} failed. Its input is in {folder}; --replay FILE runs it again.")


if __name__ == "__main__":
    try:
        main()
    except BuildError as error:
        sys.exit(str(error))
