"""Write generated cases in Wycheproof's format, for a library's own tests."""

import base64
import json
from collections.abc import Iterable
from typing import Any

from edlab import corpus
from edlab.core.authorship import seal
from edlab.vectors import extremes, model, policies
from edlab.vectors.cases import Expected
from edlab.vectors.making import Case
from edlab.vectors.validity import Trait

_DER_PREFIX = bytes.fromhex("302a300506032b6570032100")  # SubjectPublicKeyInfo, RFC 8410
_EXTREME = "ExtremeValue"
_RESULTS = {True: Expected.VALID, False: Expected.INVALID, None: Expected.ACCEPTABLE}


def _flag(words: str) -> str:
    return "".join(word.capitalize() for word in words.split("-"))


def _notes() -> dict[str, dict[str, str]]:
    notes = {"Valid": "An honest signature."}
    notes[_EXTREME] = (
        "An honest signature with a rare intermediate value. If the comment ends with a seed, "
        "signing the message with that seed must give this very signature."
    )
    notes |= {_flag(trait.slug): f"A signature with {trait.value}." for trait in Trait}
    notes |= {_flag(f"accepted-by-{name}"): f"Valid under {name}." for name in policies.known()}
    return {flag: {"bugType": "EDGE_CASE", "description": text} for flag, text in notes.items()}


def _group(key: bytes, source: dict[str, str]) -> dict[str, Any]:
    der = _DER_PREFIX + key
    x = base64.urlsafe_b64encode(key).decode().rstrip("=")
    pem = (
        f"-----BEGIN PUBLIC KEY-----\n{base64.b64encode(der).decode()}\n-----END PUBLIC KEY-----\n"
    )
    return {
        "type": "EddsaVerify",
        "source": source,
        "publicKey": {
            "type": "EDDSAPublicKey",
            "curve": "edwards25519",
            "keySize": 255,
            "pk": key.hex(),
        },
        "publicKeyDer": der.hex(),
        "publicKeyPem": pem,
        "publicKeyJwk": {"kty": "OKP", "crv": "Ed25519", "kid": "none", "x": x},
        "tests": [],
    }


def _corpus() -> dict[Case, str]:
    """Each case of the corpus, with a comment."""
    by_case: dict[Case, list[corpus.Record]] = {}
    for record in corpus.records():
        by_case.setdefault(extremes.case_of(record), []).append(record)
    return {
        case: "; ".join(map(str, records))
        + (f"; seed {records[0].seed.hex()}" if records[0].seed else "")
        for case, records in by_case.items()
    }


def _test(number: int, case: Case, policy: str | None, rarity: str | None) -> dict[str, Any]:
    accepting = [name for name, rule in policies.known().items() if model.accepts(rule, case.facts)]
    flags = [_flag(trait.slug) for trait in case.analysis.traits] or ["Valid"]
    flags += [_EXTREME] * bool(rarity)
    return {
        "tcId": number,
        "comment": rarity or str(case.analysis),
        "flags": flags + [_flag(f"accepted-by-{name}") for name in accepting],
        "msg": case.signed.message.hex(),
        "sig": case.signed.signature.hex(),
        "result": _RESULTS[policy in accepting if policy else case.analysis.required],
    }


def to_wycheproof(cases: Iterable[Case], *, policy: str | None, version: str, command: str) -> str:
    """The cases and then the corpus. The format has no way to state a key of a wrong length."""
    rarities = _corpus()
    by_key: dict[bytes, list[Case]] = {}
    for case in (*cases, *rarities):
        if len(case.signed.public_key) == 32:
            by_key.setdefault(case.signed.public_key, []).append(case)
    groups, total = [], 0
    for key, members in by_key.items():
        groups.append(_group(key, {"name": "edlab", "version": version}))
        groups[-1]["tests"] = [
            _test(n, case, policy, rarities.get(case)) for n, case in enumerate(members, total + 1)
        ]
        total += len(members)
    results = f"those of the {policy} policy" if policy else "'acceptable' where policies differ"
    document = {
        "algorithm": "EDDSA",
        "schema": "eddsa_verify_schema_v1.json",
        "numberOfTests": total,
        "header": [f"Made by `{command}`.", f"The results are {results}.", seal(groups)],
        "notes": _notes(),
        "testGroups": groups,
    }
    return json.dumps(document, indent=1) + "\n"
