"""Code that only some message, some count of calls or some time of day leads to."""

import shutil
import subprocess
from contextlib import contextmanager

import pytest
from sites_helpers import examine, functions, needs_native, signer, studied

from edlab.core.process import BreakdownError
from edlab.ct.sites import code, prefixes, shadow
from edlab.ct.sites.buffer import Source, Trouble
from edlab.ct.sites.gates import Gates
from edlab.ct.sites.steps import Call, CallSequence, Step

pytestmark = needs_native
slow = pytest.mark.slow

TOP = """
    #include <time.h>
    #define APART static __attribute__((noipa))
    void *memmem(const void *, size_t, const void *, size_t);
    static uint64_t calls, left = 1 << 30;
    APART void look(const uint8_t *s) { sink = table[*s]; }
    APART int begins(const uint8_t *text, const char *tag) {
        for (; *tag; tag++) if (*text++ != *tag) return 0;
        return 1;
    }
"""
CONDITIONS = {
    "bytes_far_apart": "message[3] == 0xf0 && message[9] == 0xf1 && message[30] == 0xf2",
    "second_caller": 'begins(message, "one") ? sink++ * 0 : begins(message, "two")',
    "search": 'memmem(message, length, "needle", 6)',
    "remainder_of_count": "++calls % 987654321 == 0",
    "budget_of_bytes": "(left -= length) < 1000",
    "time_of_day": "time(NULL) < 1000",
}


@contextmanager
def gates_of(folder, top="", **snippets):
    looks = (f"APART void {name}(const uint8_t *s) {{ sink = table[*s]; }}" for name in CONDITIONS)
    path = signer(folder, top=TOP + top + "".join(looks), **snippets)
    with studied(path, thorough=True) as study:
        (gates := Gates(study)).find()
        yield gates


def doubted(gates):
    return [one.sighting and code.function_name(one.sighting.place) for one in gates.force()]


def test_a_secret_behind_a_count_of_signatures_is_noticed(tmp_path):
    with gates_of(tmp_path, sign="if (++calls % 10000 == 0) look(secret);") as gates:
        assert doubted(gates) == ["look"]


def test_a_forced_run_ends_at_once_if_a_count_wraps(tmp_path):
    sign = """
        void *to = (void *)table;
        size_t count = -calls;
        if (++calls % 10000 == 0) __asm__ volatile("rep stosb" : "+D"(to), "+c"(count) :: "memory");
    """
    with gates_of(tmp_path, sign=sign) as gates:
        assert doubted(gates) == [None]
        assert gates.study.tracer.buffer.head.trouble & Trouble.ABANDONED


@pytest.mark.parametrize(("used", "counts"), [("secret", False), ("message", True)])
def test_a_count_matters_only_where_no_secret_has_been_judged(tmp_path, used, counts):
    sign = f"sink = table[(uint8_t)(++calls + *{used})];"
    with studied(signer(tmp_path, top=TOP, sign=sign)) as study:
        study.sites.note_taint(shadow.run(study.tracer, [study.case_set.base]).sightings)
        (gates := Gates(study)).find()
    assert gates.has_counters is counts


@slow
@pytest.mark.parametrize(("kept", "doubts"), [("secret", ["look"]), ("message", [])])
def test_two_counters_are_forced_together(tmp_path, kept, doubts):
    sign = f"""
        static uint8_t hot[1];
        if (++calls % 50000 == 0) look(hot);
        if (--left == 10000) *hot = *{kept}, sink++;
    """
    with gates_of(tmp_path, sign=sign) as gates:
        assert doubted(gates) == doubts


@slow
@pytest.mark.parametrize(("kept", "doubts"), [("secret", ["look"]), ("message", [])])
def test_a_counter_is_forced_in_each_sequence(tmp_path, kept, doubts):
    sign = f"""
        uint8_t arena[1] = {{0}};
        if (++calls % 50000 == 0) *arena = *{kept}, sink++;
        if (length == 300) look(arena);
    """
    with gates_of(tmp_path, sign=sign) as gates:
        gates.study.take_on(CallSequence((Step(Call.LOAD), Step(Call.SIGN, 300))))
        assert doubted(gates) == doubts


@pytest.mark.parametrize(("kept", "doubts"), [("secret", ["look"]), ("message", [])])
def test_a_secret_on_the_way_to_an_orderly_exit_is_noticed(tmp_path, kept, doubts):
    with gates_of(tmp_path, sign=f"if (++calls > 100000) look({kept}), exit(75);") as gates:
        assert doubted(gates) == doubts


@slow
def test_a_secret_behind_each_kind_of_gate_is_noticed(tmp_path):
    sign = "".join(f"if ({one}) {name}(secret);" for name, one in CONDITIONS.items())
    load = "static int keys; if (++keys > 1 << 20) look(seed);"
    with gates_of(tmp_path, load=load, sign=sign) as gates:
        assert set(doubted(gates)) == {"look", *CONDITIONS}


@slow
def test_public_work_and_an_assertion_behind_gates_leave_no_doubt(tmp_path):
    sign = "".join(f"if ({one}) look(signature);" for one in CONDITIONS.values())
    with gates_of(tmp_path, sign=f"{sign} assert(calls < 1ull << 60);") as gates:
        assert doubted(gates) == [] and len(gates.found) > len(CONDITIONS)


@slow
@pytest.mark.parametrize("index", ["message[0]", "time(NULL) >> 40"])
@pytest.mark.parametrize(("kept", "doubts"), [("seed", ["look"]), ("(uint8_t *)table", [])])
def test_a_loop_that_a_gate_ends_is_made_longer(tmp_path, index, kept, doubts):
    top = "static struct { uint8_t text[200], kept, rest[5000]; } record;"
    sign = f"""
        static volatile uint8_t spans[256] = {{[0 ... 255] = 9}};
        for (int i = 0, n = spans[{index}]; i < n; i++) look(record.text + i);
    """
    with gates_of(tmp_path, top, load=f"record.kept = *{kept};", sign=sign) as gates:
        assert doubted(gates) == doubts


@slow
@pytest.mark.parametrize(
    ("count", "kept", "doubts"),
    [
        ("shown", "seed", ["look"]),
        ("*on_heap", "seed", ["look"]),
        ("once", "seed", ["look"]),
        ("shown", "(uint8_t *)table", []),
        ("of_the_key", "seed", []),
    ],
)
def test_a_loop_whose_count_the_start_up_sets_is_made_longer(tmp_path, count, kept, doubts):
    top = """
        #include <stdlib.h>
        static struct { uint8_t text[200], kept, rest[5000]; } record;
        static volatile int shown = 8, once = 1, of_the_key, *on_heap;
        __attribute__((constructor)) static void start(void) { *(on_heap = malloc(4)) = 8; }
    """
    sign = f"for (int i = 0, n = {count}; i < n; i++) look(record.text + i);"
    with gates_of(
        tmp_path, top, load=f"record.kept = *{kept}, of_the_key = 8;", sign=sign
    ) as gates:
        assert doubted(gates) == doubts


@pytest.mark.parametrize("source", [Source.MESSAGE, Source.PROGRESS, Source.SETTINGS])
def test_a_taint_that_misses_a_planted_gate_breaks_down(tmp_path, monkeypatch, source):
    def follow(tracer, case, order, real=shadow.follow):
        is_blind = order.source is source
        return real(tracer, case, order._replace(source=Source.DRAWS) if is_blind else order)

    with studied(signer(tmp_path)) as study:
        monkeypatch.setattr(shadow, "follow", follow)
        with pytest.raises(BreakdownError, match="planted gates"):
            Gates(study)


def test_an_allocators_next_address_is_no_counter(tmp_path):
    sign = "static char pool[1 << 20], *volatile next = pool; if ((next += 64) == pool) sink++;"
    with gates_of(tmp_path, sign=sign) as gates:
        assert not gates.found


@slow
@pytest.mark.parametrize(("used", "doubts"), [("secret", ["look"]), ("signature", [])])
def test_a_loop_that_seldom_tries_again_is_seen_through(tmp_path, used, doubts):
    top = "APART unsigned draw(void) { return ++calls * 2654435761u; }"
    top += "APART void turn(const uint8_t *s) { if (s) look(s); }"
    sign = f"const uint8_t *volatile s = NULL; do turn(s), s = {used}; while (!draw());"
    with gates_of(tmp_path, top, sign=sign) as gates:
        assert doubted(gates) == doubts


def test_a_gate_that_cannot_be_seen_through_is_a_doubt(tmp_path):
    with gates_of(tmp_path, sign="if (++calls >> 40) for (;;) sink++;") as gates:
        assert doubted(gates) == [None]


@pytest.mark.parametrize(
    "condition",
    [
        'begins(message, "ssh-userauth")',
        '!memcmp(message, "SSHSIG", 6) || ++calls == 1 << 30',
        'length > 20 && begins(message + 4, "ssh-userauth")',
    ],
    ids=["a string", "constants in the code", "behind a header"],
)
def test_a_message_is_made_from_what_the_target_compares_it_with(tmp_path, condition):
    with gates_of(tmp_path, sign=f"if ({condition}) look(secret);") as gates:
        prefixes.try_constants(gates)
        assert "look" in map(code.function_name, gates.study.tracer.first_runs)


@slow
def test_a_leak_in_signing_the_own_public_key_gets_a_witness(tmp_path):
    sign = "if (length == 32 && !sodium_memcmp(message, secret + 32, 32)) look(secret);"
    (taint,) = examine(signer(tmp_path, top=TOP, sign=sign), ["taint"], 3, True)
    assert functions("leak", taint) == {"look"}


@slow
def test_an_accepted_leak_does_not_end_the_search_for_others(tmp_path):
    sign = "sink = table[secret[0]]; if (++calls >> 30) look(secret);"
    toml = '[[accept]]\nfunction = "edlab_target_sign"\nreason = "Reviewed."'
    (trace,) = examine(signer(tmp_path, top=TOP, sign=sign, toml=toml), ["trace"], 4, True)
    assert trace.status == "inconclusive"


@slow
def test_a_difference_that_only_the_trace_shows_does_not_end_the_taints_search(tmp_path):
    sign = "sink = table[getpid() & 255]; if (++calls >> 30) look(secret);"
    (taint,) = examine(signer(tmp_path, top=TOP, sign=sign), ["taint"], 4, True)
    assert (taint.status, functions("unresolved", taint)) == ("inconclusive", {"look"})


@slow
@pytest.mark.skipif(not shutil.which("g++"), reason="g++ is not installed")
@pytest.mark.parametrize("link", ["-shared-libgcc", "-static-libstdc++"])
def test_only_the_real_library_of_cpp_has_no_gates_on_a_count(tmp_path, link):
    (tmp_path / "own.cpp").write_text("""
        #include <sstream>
        static unsigned long calls;
        volatile unsigned own_table[256];
        extern "C" void audit(const unsigned char *s) {
            if (++calls % 1000000 == 0) own_table[*s]++;
            try { std::ostringstream() << calls; } catch (...) {}
        }
    """)
    command = ["g++", "-O2", "-shared", "-fPIC", link, "own.cpp", "-o", "libown.so"]
    subprocess.run(command, cwd=tmp_path, check=True)
    top, libs = "void audit(const uint8_t *);", '"-lsodium", "-L.", "-lown"'
    with studied(signer(tmp_path, top=top, sign="audit(secret);", libs=libs)) as study:
        (gates := Gates(study)).find()
    assert {gate.place.module.name for gate in gates.found} == {"libown.so"}
    assert "audit" in {code.function_name(gate.place) for gate in gates.found}


@pytest.mark.skipif(not shutil.which("rustc"), reason="Rust is not installed")
def test_a_count_that_rust_puts_into_words_makes_gates_only_in_the_targets_own_code(tmp_path):
    (tmp_path / "own.rs").write_text("""
        use std::{hint::black_box, sync::atomic::{AtomicU64, Ordering::Relaxed}};
        static CALLS: AtomicU64 = AtomicU64::new(1);
        #[no_mangle] extern "C" fn audit() {
            let calls = CALLS.fetch_add(1, Relaxed);
            if calls % 1000000 == 0 { black_box(calls); }
            std::mem::forget(black_box(format!("{calls}")));
        }
    """)
    subprocess.run(["rustc", "-O", "--crate-type=staticlib", "own.rs"], cwd=tmp_path, check=True)
    path = signer(tmp_path, top="void audit(void);", sign="audit();", libs='"libown.a", "-lsodium"')
    with studied(path) as study:
        (gates := Gates(study)).find()
    assert {code.function_name(gate.place) for gate in gates.found} == {"audit"}
