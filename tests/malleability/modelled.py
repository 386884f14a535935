"""Targets inside the test's own process: a rule served from the model, with faults to plant."""

from functools import cache

from edlab.core.context import Context
from edlab.core.curve import KeyPair
from edlab.malleability import suite
from edlab.malleability.transcript import Transcript, corpus_for
from edlab.target.protocol import Outcome, Reply, Signed
from edlab.vectors import model, policies
from edlab.vectors.points import SMALL_ORDER
from edlab.vectors.rule import AXES, Rule, blocklist, faulty_comparison

CONTEXT = Context(seed=0)
FEW = 32
CRASH = Reply(Outcome.CRASH, detail="was killed by SIGSEGV")
HANG = Reply(Outcome.HANG, detail="gave no answer in 5 seconds")


@cache
def corpus(size=FEW):
    return corpus_for(CONTEXT, size)


@cache
def _facts_by_input(size):
    return {case.signed: case.facts for case in corpus(size).cases}


@cache
def _known_elements(size):
    elements = (e for case in corpus(size).cases for e in (case.facts.a, case.facts.r))
    return {e.encoding: e for e in elements if e and e.known}


class Modelled:
    """`fault(facts)` may return a verdict or a Reply in place of the rule's."""

    operations = ("verify",)

    def __init__(self, rule="strict", fault=None, size=FEW):
        self.rule = policies.find(rule) if isinstance(rule, str) else rule
        self.fault = fault
        self.size = size

    def facts(self, key, signature, message):
        signed = Signed(key, signature, message)
        if facts := _facts_by_input(self.size).get(signed):
            return facts
        known = map(_known_elements(self.size).get, (key, signature[:32]))
        return model.examine(signed, *filter(None, known))

    def verify(self, *fields):
        facts = self.facts(*fields)
        planted = self.fault(facts) if self.fault else None
        return model.accepts(self.rule, facts) if planted is None else planted

    def sign(self, seed, message):
        keys = KeyPair.from_seed(seed)
        return keys.public_key, keys.sign(message)

    def request(self, operation, *fields):
        if operation not in self.operations:
            return Reply(Outcome.UNSUPPORTED)
        answer = getattr(self, operation.replace("-", "_"))(*fields)
        if isinstance(answer, bool):
            return Reply(Outcome.OK if answer else Outcome.REJECT)
        return answer if isinstance(answer, Reply) else Reply(Outcome.OK, answer)

    def transcript(self, name="target"):
        return Transcript(self, CONTEXT, corpus(self.size), name)

    def classify(self, policy=None):
        transcript = self.transcript()
        checks = suite.classify(transcript, suite.observe(transcript), self.operations, policy)
        return {check.id.removeprefix("classify."): check for check in checks}

    def accepts_both(self, witness):
        names = ("public_key", "signature", "message")
        return all(self.verify(*(bytes.fromhex(one[n]) for n in names)) for one in witness)


def policy_with(name, **names):
    return policies.find(name).changed({k: AXES[k].value(value) for k, value in names.items()})


def random_rule(random):
    """Every value can be drawn, with a lean toward the lenient ones, which hide less."""
    values = {key: random.choice(axis.values) for key, axis in AXES.items()}
    for key in ("s", "s_bits", "long_signature", "short_signature", "long_key", "short_key"):
        if random.random() < 0.7:
            values[key] = AXES[key].values[0]
    for point in "ar":
        if random.random() < 0.5:
            values[f"{point}_mixed_order"] = AXES[f"{point}_mixed_order"].value("allowed")
        if random.random() < 0.2:
            refused = random.sample(list(SMALL_ORDER), random.randrange(1, 14))
            values[f"{point}_small_order"] = blocklist(point, refused)
    if random.random() < 0.15:
        low = 2**252 + 256 ** random.randrange(16, 31)
        values["s"] = faulty_comparison(low, random.randrange(0x11, 0x100) << 248)
    return Rule(values)
