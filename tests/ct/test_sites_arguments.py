"""Secrets in the arguments of system calls."""

import pytest
from sites_helpers import (
    APART,
    examine,
    functions,
    needs_native,
    signer,
    studied,
)

from edlab.ct.sites import (
    code,
    shadow,
)

pytestmark = [needs_native, pytest.mark.slow]


@pytest.mark.parametrize(
    "call",
    [
        "select(0, 0, 0, 0, &(struct timeval){0, *secret})",
        "syscall(SYS_ppoll, 0, 0, &(struct timespec){0, *secret}, 0, 8)",
        "writev(-1, &(struct iovec){secret, *secret}, 1)",
        "sendmsg(-1, &(struct msghdr){.msg_iov = &(struct iovec){0, *secret}, .msg_iovlen = 1}, 0)",
        "access((char[]){'a' + (*secret & 15), 0}, F_OK)",
        "faccessat(-1, (char[]){'a' + (*secret & 15), 0}, F_OK, 0)",
        'renameat(-1, "old", -1, (char[]){97 + (*secret & 15), 0})',
        "syscall(SYS_futex, &(int){0}, 0, 0, &(struct timespec){0, *secret})",
        "syscall(SYS_timerfd_settime, -1, 0, (long[]){0, 0, 0, *secret}, 0)",
    ],
    ids=["select", "ppoll", "writev", "sendmsg", "path", "relative", "second", "futex", "timer"],
)
def test_an_argument_that_lies_in_memory_is_compared_and_tainted(tmp_path, call):
    top = "".join(f"#include <sys/{name}.h>\n" for name in ("select", "socket", "syscall", "uio"))
    top += f"#include <stdio.h>\n{APART} void plain(const uint8_t *secret) {{ sink = {call}; }}"
    path = signer(tmp_path, top=top, sign=f"sink = {call}; plain(message);")
    assert functions("leak", *examine(path, ["trace"], keys=3)) == {"edlab_target_sign"}
    with studied(path) as study:
        sightings = shadow.run(study.tracer, [study.case_set.base]).sightings
    assert {code.function_name(one.place) for one in sightings} == {"edlab_target_sign"}


@needs_native
def test_each_argument_of_a_system_call_counts_and_no_register_past_them(tmp_path):
    arities = {"fadvise64": 4, "sendfile": 4, "splice": 6, "mlock2": 3, "fdatasync": 1}
    top, sign = "#include <sys/syscall.h>\n", ""
    for name, count in arities.items():
        for kind, at in (("last", count - 1), ("past", count)):
            given = ", ".join("(long)*secret" if n == at else "-1l" for n in range(6))
            top += f"{APART} void {kind}_{name}(void) {{ sink = syscall(SYS_{name}, {given}); }}"
            sign += f"{kind}_{name}();"
    with studied(signer(tmp_path, top=top, sign=sign)) as study:
        sightings = shadow.run(study.tracer, [study.case_set.base]).sightings
    assert {code.function_name(one.place) for one in sightings} == {f"last_{n}" for n in arities}
