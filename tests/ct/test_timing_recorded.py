"""`edlab ct --timings`, on recordings of simulated devices."""

import json
import random
from functools import cache

import pytest
from in_process import run

from edlab.core.curve import KeyPair

KEY = KeyPair.from_seed(bytes(range(32)))
HEADING = "message,signature,time_ns"


@cache
def signed():
    """Messages in the order sent, each with its signature and its nonce."""
    rng = random.Random(0)
    pool = [(m, KEY.sign(m), KEY.nonce(m)) for m in (rng.randbytes(32) for _ in range(900))]
    return [rng.choice(pool) for _ in range(6000)]


def rows(cost=lambda _: 0, order=None, step=1):
    rng = random.Random(1)
    for place, (message, signature, nonce) in enumerate(order or signed()):
        time = 500_000 + cost(nonce) + 0.3 * place + rng.expovariate(1 / 400) + rng.random() * step
        yield [message.hex(), signature.hex(), str(int(time // step * step))]


def by_length(nonce):
    return 100 * nonce.bit_length()


@pytest.fixture
def analyse(tmp_path):
    def analyse(table, *options, heading=HEADING, separator=",", encoding="utf-8"):
        lines = filter(None, [heading, *map(separator.join, table)])
        (tmp_path / "t.csv").write_text("\r\n".join(lines), encoding=encoding)
        report = tmp_path / "report.json"
        options = ("--key", KEY.seed.hex(), *options, "--json", report)
        code, said = run("ct", "--timings", tmp_path / "t.csv", *options)
        check = json.loads(report.read_text())["targets"][0]["checks"][0] if code != 2 else None
        return code, said, check

    return analyse


def test_a_clean_device_passes_with_a_bound_and_a_leaky_one_fails(analyse):
    code, said, check = analyse(rows())
    assert code == 0, said
    assert 30 <= check["data"]["bound_ns"] <= 200
    code, said, _ = analyse(rows(by_length))
    assert code == 1
    assert "ns faster with a short nonce" in said


def test_a_leak_of_one_bit_is_named(analyse):
    assert "with bit 77 of the nonce set" in analyse(rows(lambda nonce: 200 * (nonce >> 77 & 1)))[1]


def test_a_message_that_is_repeated_in_a_row_does_not_hide_its_leak(analyse):
    order = [one for one in dict.fromkeys(signed()) for _ in range(20)]
    assert analyse(rows(lambda nonce: 3 * by_length(nonce), order))[0] == 1


@pytest.mark.parametrize("step", [100_000, 10**7])
def test_a_coarse_timer_gives_no_pass_to_a_leak_that_it_cannot_show(analyse, step):
    code, _, check = analyse(rows(by_length, step=step))
    assert code == 4 or check["data"]["bound_ns"] > 1000


def test_rows_in_the_order_of_their_nonces_decide_nothing(analyse):
    code, said, _ = analyse(rows(order=sorted(signed(), key=lambda one: one[2])))
    assert code == 4
    assert "ordered by their nonces" in said


def test_few_rows_decide_nothing(analyse):
    assert analyse([*rows()][:40])[0] == 4


def in_microseconds(row):
    return [f'"0x{row[1].upper()}"', f"{int(row[2]) / 1000:.4f}".replace(".", ","), "x", row[0]]


def test_a_spreadsheets_file_reads_like_a_clean_one(analyse):
    heading = "sep=;\r\nSignature times, rig 2\r\n# again\r\nSignature;Time (µs);Note;Message"
    table = [*map(in_microseconds, rows()), ["", "", "", ""]]
    saved = analyse(table, heading=heading, separator=";", encoding="utf-16")[2]
    bare = analyse(rows(), "--unit", "ns", heading="", separator=" ")[2]
    assert saved["summary"] == bare["summary"]


def changed(place, text):
    return lambda table: [[*table[0][:place], text, *table[0][place + 1 :]], *table[1:]]


@pytest.mark.parametrize(
    ("spoil", "heading", "said"),
    [
        (lambda table: sorted(table, key=lambda row: row[2]), HEADING, "its times are sorted"),
        (changed(0, "00"), HEADING, "line 2: this key did not sign this message"),
        (changed(1, "00"), HEADING, "line 2: the signature has 1 bytes"),
        (changed(2, "nan"), HEADING, "line 2: 'nan' is not the time"),
        (changed(2, "500.123"), HEADING, "line 2: '500.123' may be a fraction or thousands"),
        (changed(2, "500,1"), HEADING, "line 2: 4 cells, where 3 were expected"),
        (list, "message,signature,time", "its unit is not given"),
        (list, "message,signature,elapsed", "one column named `time`"),
        (lambda _: [], HEADING, "0 rows"),
    ],
)
def test_a_file_that_cannot_be_trusted_is_refused(analyse, spoil, heading, said):
    code, printed, _ = analyse(spoil([*rows()]), heading=heading)
    assert code == 2
    assert said in printed


def test_the_messages_to_send_have_chosen_nonces():
    code, said = run("ct", "--messages", 3000, "--key", KEY.seed.hex())
    nonces = [KEY.nonce(bytes.fromhex(word)) for word in said.split()]
    assert (code, len(nonces)) == (0, 3000)
    assert 400 < sum(nonce < 2**245 for nonce in nonces) < 650
