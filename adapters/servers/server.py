"""The line protocol, over the functions of an adapter: `python server.py adapter.py`.

A function is named after its operation, and returns a verdict, text, or the reply's fields.
"""

import runpy
import sys
import time
from collections.abc import Callable

OPERATIONS = (
    *("version", "verify", "verify-ctx", "verify-ph", "batch"),
    *("sign", "sign-ctx", "sign-ph", "sign-with-key", "sign-own", "time-sign"),
)


def reply_to(result: bool | str | tuple[bytes, ...] | None) -> str:
    if result is None:
        return "unsupported"
    if isinstance(result, bool):
        return "ok" if result else "reject"
    return f"ok {result if isinstance(result, str) else ' '.join(map(bytes.hex, result))}"


def on_zeros(call: Callable[..., object]) -> Callable[..., object]:
    """The last two fields are a number of zero bytes, and what follows them in the message."""
    return lambda *f: call(*f[:-2], bytes(int.from_bytes(f[-2], "little")) + f[-1])


def timed(sign: Callable[..., tuple[bytes, bytes] | None]) -> Callable[..., object]:
    """For each seed and message, the nanoseconds that signing took, and the signature."""

    def time_sign(*fields: bytes) -> tuple[bytes, ...] | None:
        replies: list[bytes] = []
        for seed, message in zip(fields[::2], fields[1::2], strict=True):
            started = time.perf_counter_ns()
            made = sign(seed, message)
            taken = time.perf_counter_ns() - started
            if not made:
                return None
            replies += [taken.to_bytes(8, "big"), made[1]]
        return tuple(replies)

    return time_sign


def main() -> None:
    adapter = runpy.run_path(sys.argv[1])
    offered = {name: call for name in OPERATIONS if (call := adapter.get(name.replace("-", "_")))}
    offered |= {f"{name}-long": on_zeros(offered[name]) for name in {"sign", "verify"} & {*offered}}
    if "sign" in offered:
        offered.setdefault("time-sign", timed(offered["sign"]))
    offered["hello"] = lambda names=tuple(offered): f"1 {' '.join(names)}"
    for line in sys.stdin:
        operation, *words = line.split()
        try:
            fields = [bytes.fromhex(word.strip("-")) for word in words]
            reply = reply_to(offered[operation](*fields) if operation in offered else None)
        except Exception as error:
            reply = f"error {error!r}"
        print(reply, flush=True)


if __name__ == "__main__":
    main()
