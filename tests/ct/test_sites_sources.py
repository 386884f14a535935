"""Secrets that come by an unusual way: a mask drawn at the start, or through the kernel."""

import pytest
from sites_helpers import (
    APART,
    DETERMINISTIC,
    LOOK,
    examine,
    functions,
    needs_native,
    signer,
    studied,
)

from edlab.ct.sites import code, draws, shadow
from edlab.ct.sites.buffer import Source
from edlab.ct.sites.cases import PLANTED_PAIR

pytestmark = needs_native
slow = pytest.mark.slow

DRAWN = "static uint8_t drawn[32], rest[32]; static int has_drawn;"
DRAW = "if (!has_drawn) has_drawn = getrandom(drawn, 32, 0);"
SPLIT = "crypto_core_ed25519_scalar_sub(rest, secret, drawn);"
SALT = "for (int i = 0; i < 32; i++) sink = sink * 33 + drawn[i];"


@slow
@pytest.mark.parametrize(("use", "is_mask"), [(SPLIT, True), (SALT + "sink = 0;", False)])
def test_a_first_draw_is_a_mask_only_if_it_meets_the_key(tmp_path, use, is_mask):
    with studied(signer(tmp_path, top=DRAWN, load=DRAW + use)) as study:
        study.tracer.record(study.case_set.warm_up)
        assert draws.begin_with_masks(study) is is_mask


@slow
def test_a_look_up_by_a_mask_from_the_first_load_is_no_pass(tmp_path):
    path = signer(tmp_path, top=DRAWN + LOOK % "look", load=DRAW + SPLIT, sign="look(drawn);")
    (taint,) = examine(path, ["taint"], keys=3, thorough=True)
    assert (taint.status, functions("unresolved", taint)) == ("inconclusive", {"look"})


@slow
@pytest.mark.parametrize(
    "draw", ["getrandom(drawn, 32, 0)", 'fread(drawn, 32, 1, fopen("/dev/urandom", "rb"))']
)
def test_what_a_constructor_draws_is_secret_and_may_be_a_mask(tmp_path, draw):
    top = DRAWN + "".join(LOOK % name for name in ("by_mask", "masked", "bare"))
    top += f"__attribute__((constructor)) static void start(void) {{ sink = {draw}; }}"
    sign = "crypto_hash_sha256(drawn, drawn, 32), *rest = *drawn ^ *secret;"
    sign += "by_mask(drawn), masked(rest), bare(secret);"
    (taint,) = examine(signer(tmp_path, top=top, sign=sign), ["taint"], keys=3)
    assert functions("unresolved", taint) == {"by_mask", "masked"}
    assert functions("leak", taint) == {"bare"}


def test_a_page_that_children_should_lack_is_there_in_each_run(tmp_path):
    top = "#include <sys/mman.h>\nstatic _Alignas(4096) uint8_t page[4096];" + LOOK % "look"
    load = "sink = madvise(page, sizeof page, MADV_DONTFORK), *page = *seed;"
    with studied(signer(tmp_path, top=top, load=load, sign="look(page);")) as study:
        found = shadow.run(study.tracer, [study.case_set.base]).places
    assert set(map(code.function_name, found)) == {"look"}


SHIELD = """
    uint8_t pad = %s;
    *(volatile uint8_t *)secret ^= pad, *(volatile uint8_t *)secret ^= pad;
"""


@slow
@pytest.mark.parametrize(
    ("use", "status"),
    [
        ("", "pass"),
        ("look(secret);", "fail"),
        (SHIELD % "*drawn", "inconclusive"),
        (SHIELD % "table[*drawn]", "inconclusive"),
    ],
    ids=["a request's id", "beside a secret", "a mask", "a mask from a table"],
)
def test_randomness_is_no_secret_unless_it_reaches_a_signature(tmp_path, use, status):
    draw = f"sink = getrandom(drawn, 32, 0); look(drawn); {use} {DETERMINISTIC}"
    path = signer(tmp_path, top=DRAWN + LOOK % "look", signer=draw)
    (taint,) = examine(path, ["taint"], keys=3, thorough=True)
    assert taint.status == status


@pytest.mark.parametrize(
    ("kept", "tainted"), [("secret", {"mapped", "read_back"}), ("(void *)table", set())]
)
def test_a_secret_in_shared_memory_taints_its_other_views(tmp_path, kept, tainted):
    top = "#include <sys/mman.h>\n#include <sys/syscall.h>\n"
    top += "".join(LOOK % name for name in ("mapped", "read_back", "beside"))
    sign = f"""
        const int file = syscall(SYS_memfd_create, "key", 0);
        uint8_t back[32];
        sink = ftruncate(file, 4096);
        uint8_t *own = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
        const uint8_t *view = mmap(0, 4096, PROT_READ, MAP_SHARED, file, 0);
        memcpy(own, {kept}, 32);
        sink = pread(file, back, 32, 0);
        mapped(view), read_back(back), beside(own + 32);
        munmap(own, 4096), munmap((void *)view, 4096), close(file);
    """
    with studied(signer(tmp_path, top=top, sign=sign)) as study:
        found = shadow.run(study.tracer, [study.case_set.base]).places
    assert set(map(code.function_name, found)) == tainted


@pytest.mark.parametrize(
    ("kept", "tainted"), [("secret", {"private", "moved"}), ("(void *)table", set())]
)
def test_a_secret_is_followed_into_a_private_view_and_a_moved_page(tmp_path, kept, tainted):
    top = "#include <linux/mman.h>\n#include <sys/syscall.h>\n"
    top += "".join(LOOK % name for name in ("private", "moved", "beside"))
    sign = f"""
        const long file = syscall(SYS_memfd_create, "key", 0), page = 4096;
        const int anonymous = MAP_PRIVATE | MAP_ANONYMOUS;
        uint8_t *own = (void *)syscall(SYS_mmap, 0, 2 * page, 3, anonymous, 0, 0l);
        memcpy(own, {kept}, 32);
        sink = write(file, own, 32);
        syscall(SYS_mremap, own, page, page, MREMAP_MAYMOVE | MREMAP_FIXED, own + page);
        moved(own + page), beside(own + page + 32);
        private((void *)syscall(SYS_mmap, own, page, 1, MAP_PRIVATE | MAP_FIXED, file, 0l));
        syscall(SYS_munmap, own, 2 * page), close(file);
    """
    with studied(signer(tmp_path, top=top, sign=sign)) as study:
        found = shadow.run(study.tracer, [study.case_set.base]).places
    assert set(map(code.function_name, found)) == tainted


@pytest.mark.parametrize(("kept", "tainted"), [("secret", {"look"}), ("table", set())])
def test_a_secret_that_a_child_shares_is_one_to_its_parent(tmp_path, kept, tainted):
    top = "#include <sys/mman.h>\n#include <sys/wait.h>\n" + LOOK % "look"
    sign = f"""
        uint8_t *page = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
        if (!fork()) *page = *{kept}, _exit(0);
        wait(NULL), look(page), munmap(page, 4096);
    """
    with studied(signer(tmp_path, top=top, sign=sign)) as study:
        found = shadow.run(study.tracer, [study.case_set.base]).places
    assert set(map(code.function_name, found)) == tainted


@pytest.mark.parametrize(
    ("kept", "name", "offset", "tainted"),
    [
        ("table", "/proc/self/mem", "secret", {"look"}),
        ("secret", "/proc/self/exe", "0", {"look"}),
        ("secret", "/proc/self/status", "0", set()),
    ],
)
def test_the_kernels_reports_hold_no_secret_but_the_memory_does(
    tmp_path, kept, name, offset, tainted
):
    top = "#include <fcntl.h>\n#include <sys/mman.h>\n" + LOOK % "look"
    sign = f"""
        uint8_t *page = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
        uint8_t back, file = open("{name}", O_RDONLY);
        *page = *{kept}, assert(pread(file, &back, 1, (off_t){offset}) == 1);
        look(&back), munmap(page, 4096), close(file);
    """
    with studied(signer(tmp_path, top=top, sign=sign)) as study:
        found = shadow.run(study.tracer, [study.case_set.base]).places
    assert set(map(code.function_name, found)) == tainted


ROUND_TRIPS = {
    "plain": "sink = write(ends[1], sent.iov_base, 32), sink = read(ends[0], back, 32)",
    "vectors": "sink = writev(ends[1], &sent, 1), sink = readv(ends[0], &into, 1)",
    "spliced": "syscall(SYS_vmsplice, ends[1], &sent, 1, 0), sink = read(ends[0], back, 32)",
    "socket": "sink = send(ends[1], sent.iov_base, 32, 0), sink = recv(ends[0], back, 32, 0)",
    "messages": """
        sink = sendmsg(ends[1], &(struct msghdr){.msg_iov = &sent, .msg_iovlen = 1}, 0),
        sink = recvmsg(ends[0], &(struct msghdr){.msg_iov = &into, .msg_iovlen = 1}, 0)
    """,
    "many messages": """
        struct { struct msghdr head; unsigned size; } one = {{.msg_iov = &sent, .msg_iovlen = 1}};
        syscall(SYS_sendmmsg, ends[1], &one, 1, 0), one.head.msg_iov = &into;
        syscall(SYS_recvmmsg, ends[0], &one, 1, 0, NULL)
    """,
}


@pytest.mark.parametrize("trip", ROUND_TRIPS)
@pytest.mark.parametrize(("sent", "tainted"), [("secret", {"look"}), ("(void *)table", set())])
def test_what_is_read_is_secret_only_once_a_secret_was_written(tmp_path, trip, sent, tainted):
    top = "".join(f"#include <sys/{name}.h>\n" for name in ("socket", "syscall", "uio"))
    top += LOOK % "look"
    sign = f"""
        int ends[2];
        uint8_t back[32];
        struct iovec sent = {{{sent}, 32}}, into = {{back, 32}};
        memcpy(back, secret, 32);
        sink = {"pipe(" if trip == "spliced" else "socketpair(AF_UNIX, SOCK_STREAM, 0, "}ends);
        {ROUND_TRIPS[trip]};
        look(back), close(ends[0]), close(ends[1]);
    """
    with studied(signer(tmp_path, top=top, sign=sign)) as study:
        found = shadow.run(study.tracer, [study.case_set.base]).places
    assert set(map(code.function_name, found)) == tainted


@pytest.mark.parametrize(
    ("draw", "tainted"),
    [
        ("syscall(SYS_getrandom, mask, 8, 0)", {"look"}),
        ('syscall(SYS_read, file = open("/dev/urandom", O_RDONLY), mask, 8)', {"look"}),
        ('read(file = open("/dev/zero", O_RDONLY), mask, 8)', set()),
    ],
)
def test_randomness_that_comes_straight_from_the_kernel_is_secret(tmp_path, draw, tainted):
    top = "#include <fcntl.h>\n#include <sys/syscall.h>\n" + LOOK % "look"
    sign = f"uint8_t mask[8]; int file = -1; sink = {draw}; look(mask), close(file);"
    with studied(signer(tmp_path, top=top, sign=sign)) as study:
        found = shadow.run(study.tracer, [study.case_set.base]).places
    assert set(map(code.function_name, found)) == tainted


def test_a_secret_that_a_supplied_function_gets_is_put_down_to_its_caller(tmp_path):
    top = f"{APART} void reads(void) {{ sink = read(-1, secret, *secret & 1); }}"
    top += f"{APART} void draws(void) {{ uint8_t b; sink = getrandom(&b, *secret & 1, 0); }}"
    with studied(signer(tmp_path, top=top, sign="reads(), draws(), sink = 0;")) as study:
        found = shadow.run(study.tracer, [study.case_set.base]).places
    assert set(map(code.function_name, found)) == {"reads", "draws"}


def test_a_warm_up_under_another_source_leaves_no_taint(tmp_path):
    with studied(signer(tmp_path, top=LOOK % "look", sign="look(message);")) as study:
        tracer, base = study.tracer, study.case_set.base
        for case in (PLANTED_PAIR[0], base):  # After a cold run, the next one warms up again.
            shadow.follow(tracer, case, shadow.Order(source=Source.MESSAGE))
        assert tracer.sightings()
        shadow.follow(tracer, base, shadow.Order())
        assert not tracer.sightings()
