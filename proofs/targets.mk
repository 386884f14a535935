# The campaigns behind docs/proofs.md.

.PHONY: prove prove-host prove-mutations

prove: setup-dev ## Prove libedlab's arithmetic with gcc and clang, for x86-64 and Arm
	EDLAB='$(EDLAB)' proofs/libedlab/prove.sh x86-64 aarch64 armv7 cortex-m4

prove-host: setup-dev ## The same for this processor alone
	EDLAB='$(EDLAB)' proofs/libedlab/prove.sh "$$(uname -m | tr _ -)"

prove-mutations: setup-dev ## See that the prover proves no wrong mutation of that arithmetic
	$(PYTHON) -m pytest -q -s -m slow tests/proofs/test_mutations.py $(ARGS)
