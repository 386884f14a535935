import shutil
import subprocess

import pytest

from edlab.binary import symbols
from edlab.core.errors import BuildError

SOURCE = """\
volatile int sink;
static inline __attribute__((always_inline)) void inner(int x) {
    sink = x;
}
static __attribute__((noinline)) void hidden(int x) {
    inner(x);
}
void exported(int x) {
    hidden(x);
    sink = 0;
}
"""
COMPILERS = {
    "x86-64": ["x86_64-linux-gnu-gcc"],
    "i386": ["i686-linux-gnu-gcc"],
    "aarch64": ["aarch64-linux-gnu-gcc"],
    "arm": ["arm-linux-gnueabihf-gcc", "-marm"],
    "thumb": ["arm-linux-gnueabihf-gcc", "-mthumb"],
}


def locate(binary, address):
    return binary.frames([address])[address][0]


def build(folder, compiler=("cc",)):
    if not shutil.which(compiler[0]):
        pytest.skip(f"{compiler[0]} is not installed")
    (folder / "a b.c").write_text(SOURCE)
    command = [*compiler, "-O1", "-g", "-shared", "-fPIC", "a b.c", "-o", "lib.so"]
    subprocess.run(command, cwd=folder, check=True)
    return folder / "lib.so"


def store_in_hidden(binary):
    function = binary.symbol("hidden")
    addresses = [one.address for one in binary.instructions(function.address, 8)]
    frames = binary.frames(addresses)
    return next(address for address in addresses if frames[address][0].line == 3)


@pytest.mark.parametrize("name", COMPILERS)
def test_an_address_gives_its_line_and_the_functions_it_was_inlined_into(tmp_path, name):
    binary = symbols.load(build(tmp_path, COMPILERS[name]))
    address = store_in_hidden(binary)
    inner, outer = binary.frames([address])[address]
    assert (inner.function, inner.excerpt) == ("inner", "sink = x;")
    assert (outer.function, outer.line, outer.file) == ("hidden", 6, str(tmp_path / "a b.c"))
    assert binary.architecture == name.replace("thumb", "arm")
    assert binary.is_thumb(address) == (name == "thumb")
    assert binary.disassembly(address).startswith(("mov", "ldr", "adrp", "call", "add"))


def test_a_stripped_library_gives_disassembly_and_never_a_neighbours_name(tmp_path):
    path = build(tmp_path)
    address = store_in_hidden(symbols.load(path))
    subprocess.run(["strip", path], check=True)
    binary = symbols.load(path)
    location = locate(binary, address)
    assert (location.function, location.file, location.offset) == (None, None, address)
    assert location.excerpt == binary.disassembly(address) != ""
    assert locate(binary, binary.symbol("exported").address + 4).function == "exported"


def test_a_separate_debug_file_is_found(tmp_path):
    path = build(tmp_path)
    address = store_in_hidden(symbols.load(path))
    subprocess.run(["objcopy", "--only-keep-debug", path, "lib.debug"], cwd=tmp_path, check=True)
    subprocess.run(
        ["objcopy", "-S", "--add-gnu-debuglink=lib.debug", path], cwd=tmp_path, check=True
    )
    binary = symbols.load(path)
    assert binary.function_at(address).name == "hidden"
    assert locate(binary, address).line == 3


def test_a_file_that_is_not_elf_is_refused(tmp_path):
    (tmp_path / "text").write_text("hello")
    with pytest.raises(BuildError, match="as an ELF file"):
        symbols.load(tmp_path / "text")


@pytest.mark.skipif(not shutil.which("g++"), reason="g++ is not installed")
def test_an_inlined_function_of_cpp_has_its_own_name_at_the_first_asking(tmp_path):
    (tmp_path / "a.cpp").write_text(SOURCE.replace("inner(x);", "sink = 1, inner(x);"))
    command = ["g++", "-O1", "-g", "-shared", "-fPIC", "a.cpp", "-o", "lib.so"]
    subprocess.run(command, cwd=tmp_path, check=True)
    binary = symbols.load(tmp_path / "lib.so")
    start = next(one.address for one in binary.symbols if "hidden" in one.name)
    frames = [locate(binary, one.address) for one in binary.instructions(start, 4)]
    assert {frame.function for frame in frames if frame.line == 3} == {"inner"}
