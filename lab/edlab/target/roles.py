"""What a target says of itself: that it only verifies, only signs, or holds its own key."""

from dataclasses import replace

from edlab.report.model import Role
from edlab.target.protocol import SIGN_OWN, Outcome
from edlab.target.session import Session, honest_signature

_SEEDS = (bytes(range(32)), bytes(range(32, 64)))


def declared(session: Session) -> list[Role] | None:
    """Its roles, if it declares that it lacks one of the usual two and has another.

    A protocol target declares by its `hello`, and native glue by answering `unsupported` to plain
    requests. Glue that the lab chose for a library declares nothing: the lab may have failed to
    bind a call that the library has.
    """
    target = session.target
    if target.has_guessed_glue:
        return None
    has = {
        Role.VERIFIER: "verify" in session.operations,
        Role.SIGNER: "sign" in session.operations,
        Role.KEY_HOLDER: SIGN_OWN in session.operations,
    }
    if target.is_native:
        honest = honest_signature()
        verdicts = map(session.verify, (honest, replace(honest, message=b"")))
        signatures = (session.sign(seed, b"edlab") for seed in _SEEDS)
        has[Role.VERIFIER] = any(one.outcome is not Outcome.UNSUPPORTED for one in verdicts)
        has[Role.SIGNER] = any(one.outcome is not Outcome.UNSUPPORTED for one in signatures)
    roles = [role for role in Role if has[role]]
    return roles if roles and not (has[Role.VERIFIER] and has[Role.SIGNER]) else None


def operations_without(roles: list[Role]) -> set[str]:
    """The operations that a target with just these roles is not asked for."""
    lacking = {"verify": Role.VERIFIER not in roles, "sign": Role.SIGNER not in roles}
    return {f"{name}{form}" for name in lacking if lacking[name] for form in ("", "-long")}
