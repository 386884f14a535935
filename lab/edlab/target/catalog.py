"""Turn the TARGET of a command line into a Target."""

import difflib
import re
import tomllib
from pathlib import Path
from urllib.parse import unquote

from edlab.binary import library
from edlab.build.assets import asset
from edlab.build.toolchain import SOURCE_SUFFIXES
from edlab.core.errors import InputError
from edlab.target import abi, targetfile
from edlab.target.target import Target
from edlab.target.targetfile import TargetFile, Variant

TARGET_FILE = "target.toml"
# Fields of a token's URI. One for a PIN is known under any spelling, lest a report repeat it.
_PIN = re.compile(r"pin.?value|(^|[;?&])[^;?&=/]*(pin|pass)[^;?&=/]*=", re.IGNORECASE)
_MODULE = re.compile(r"[;?&]module-path=([^;?&]+)")


def builtins() -> dict[str, Path]:
    """The target file of each built-in name."""
    adapters = asset("adapters")
    found = {path.parent.name: path for path in sorted(adapters.glob(f"*/{TARGET_FILE}"))}
    elsewhere = tomllib.loads((adapters / "elsewhere.toml").read_text())
    return found | {name: (adapters / path).resolve() for name, path in elsewhere.items()}


def resolve(argument: str) -> Target:
    """A built-in name or a path, perhaps followed by `:VARIANT` or `:VARIANT+VARIANT`."""
    known = builtins()
    built_in = known.get(argument.partition(":")[0])
    if built_in and (file := targetfile.read(built_in)).argument:
        return _with_argument(file, built_in, argument)
    base, variants = argument, ""
    if ":" in argument and not Path(argument).exists():
        base, _, variants = argument.rpartition(":")
    path = known.get(base) or Path(base)
    if not base or not path.exists():
        raise InputError(_unknown(base, list(known)))
    if path.is_dir():
        path /= TARGET_FILE
    file = _describe(path)
    name = file.name or (path.resolve().parent.name if path.name == TARGET_FILE else path.stem)
    for variant in filter(None, variants.split("+")):
        if variant not in file.variants:
            raise InputError(f"{base} has no variant {variant!r}; {_variants_of(file)}")
        file = file.with_variant(file.variants[variant])
    if file.command and file.sources:
        raise InputError(f"{path}: give either `sources` or `command`, not both")
    if file.elf and (file.command or file.sources or file.libs):
        raise InputError(f"{path}: `[elf]` is already linked, so give no sources, libs or command")
    if not (file.command or file.sources or file.libs or file.prove or file.elf):
        if file.variants:
            raise InputError(f"{base} needs a variant, as in {base}:NAME; {_variants_of(file)}")
        raise InputError(f"{path}: give `sources` (C glue) or `command` (any language)")
    name, path = f"{name}:{variants}" if variants else name, path.resolve()
    if file.platform is None:
        found = filter(None, (_platform_of(path.parent / word) for word in file.libs))
        file = file.model_copy(update={"platform": next(found, None)})
    is_guessed = _is_library(path) and not abi.is_seam(file)
    return Target(name, argument, path.parent, file, path=str(path), has_guessed_glue=is_guessed)


def _platform_of(path: Path) -> str | None:
    if library.cortex_m_of(path):
        return "cortex-m"
    return platform.name if (platform := library.platform_of(path)) else None


def _with_argument(file: TargetFile, path: Path, argument: str) -> Target:
    """The command gets what follows the colon, and the folder in which its paths start."""
    name, _, text = argument.partition(":")
    if not text:
        raise InputError(f"{name} needs to be told what to test: {file.argument}")
    if _PIN.search(unquote(text)):
        raise InputError("a PIN must not be on a command line; put it in EDLAB_PKCS11_PIN")
    file = file.with_variant(Variant(command=[text, str(Path.cwd())]))
    if module := _MODULE.search(text):  # It is what the report must identify.
        file = file.model_copy(update={"build_inputs": [str(Path.cwd() / unquote(module[1]))]})
    return Target(name, argument, path.parent, file, path=str(path))


def _describe(path: Path) -> TargetFile:
    if path.suffix.lower() == ".toml":
        return targetfile.read(path)
    if path.suffix in SOURCE_SUFFIXES:
        return TargetFile(sources=[str(path.resolve())])
    if _is_library(path):
        return abi.recognise(path)
    raise InputError(f"{path}: not a target file (.toml), C glue (.c) or a library (.so, .a)")


def _is_library(path: Path) -> bool:
    return library.is_elf(path) or library.is_archive(path)


def _variants_of(file: TargetFile) -> str:
    return f"it has {', '.join(file.variants) or 'none'}"


def _unknown(name: str, known: list[str]) -> str:
    close = difflib.get_close_matches(name, known, n=1)
    hint = f"did you mean {close[0]}?" if close else "`edlab targets` lists the names"
    return f"{name!r} is neither a built-in target nor a file; {hint}"
