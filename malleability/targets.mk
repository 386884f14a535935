# The campaigns behind docs/survey.md, docs/mutants.md and the speed in docs/classify.md.

.PHONY: survey mutants prove-mutants bench-classify setup-survey

SURVEY ?= edlab libsodium openssl nettle wolfssl libgcrypt botan cryptopp \
	dalek dalek:strict dalek:legacy zebra go jdk bouncycastle bouncycastle:1.66 i2p \
	pyca pynacl pycryptodome python-ecdsa node noble tweetnacl

# Some of these libraries fail checks, so status 1 is an ordinary result.
survey: setup-survey ## Classify every library that has an adapter, and update docs/survey.md
	rm -f out/survey/report.json
	$(EDLAB) classify $(SURVEY) -o out/survey $(ARGS) || test $$? = 1
	$(PYTHON) malleability/survey.py out/survey/report.json docs/survey.md

mutants: setup ## Plant faults in libedlab, and count those that Wycheproof and an audit catch
	PYTHONPATH=malleability $(PYTHON) -m mutants out/mutants.jsonl $(ARGS)

prove-mutants: setup ## Plant only the fields' faults, and put those that survive to the prover
	PYTHONPATH=malleability $(PYTHON) -m mutants out/mutants.jsonl --resume --prove $(ARGS)

# The first run builds the target.
bench-classify: setup ## Time the classification of TARGET, three times over
	@$(EDLAB) vectors '$(TARGET)' > /dev/null || test $$? = 1
	@bash -c 'TIMEFORMAT="%1R s elapsed, %1U + %1S s of CPU"; for run in 1 2 3; do \
		time $(EDLAB) classify "$$0" > /dev/null || test $$? = 1 || exit; done' '$(TARGET)'

setup-survey:
	@$(SETUP) audit test-adapters
