"""Proofs that compiled arithmetic is right for every input. See docs/proofs.md."""
