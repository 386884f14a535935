# The campaigns behind the masked signer's figures in docs/countermeasures.md.

.PHONY: campaign-masked campaign-masked-controls campaign-masked-nonce campaign-gadgets
.PHONY: campaign-verifier campaign-costs

MASKED_TRACES ?= 50000
MASKED_KEYS ?= 1 2
FULL_TVLA = $(EDLAB) tvla --leakage full --noise 1
# Secrets leak at second order, so the verdict is read from the report.
FIRST_ORDER = $(PYTHON) tests/capture/first_order.py

campaign-masked: setup ## T-test all of masked signing for two keys; it resumes, with 5 GB in out/
	set -e; for seed in $(MASKED_KEYS); do \
		$(FULL_TVLA) edlab:masked --phase all -n $(MASKED_TRACES) --seed $$seed \
			-o out/masked-$$seed --resume; \
		$(FIRST_ORDER) clean out/masked-$$seed/report.json; \
	done

campaign-masked-controls: setup ## See the same test fail with zero masks, and with gadgets in C
	set -e; for control in no-shares no-assembly; do \
		$(FULL_TVLA) edlab:masked+$$control --phase nonce -n 1000 --json out/$$control.json; \
		$(FIRST_ORDER) leaky out/$$control.json; \
	done

campaign-masked-nonce: setup ## Try the nonce analysis on 20,000 traces of three masked keys
	$(PYTHON) tests/analysis/campaign.py masked out $(ARGS)

campaign-gadgets: setup ## T-test each masked gadget on a million traces of three fixed inputs
	$(PYTHON) tests/capture/gadget_leakage.py $(ARGS)

campaign-verifier: setup ## Try 200,000 faults on the hardened verifier
	$(EDLAB) faults edlab:hardened --operation verify -n 200000 $(ARGS)

campaign-costs: setup ## Count the Cortex-M4 instructions that each countermeasure costs
	$(PYTHON) tests/analysis/campaign.py costs out
