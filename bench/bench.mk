.PHONY: bench bench-arm speed-page setup-bench

bench: setup-bench ## Measure TARGET's speed and memory beside the fastest other libraries
	$(EDLAB) bench '$(TARGET)' $(ARGS)

speed-page: setup-bench ## Measure again, and rewrite the figures of PROCESSOR in docs/speed.md
	$(PYTHON) bench/speed_page.py $(if $(PROCESSOR),--processor '$(PROCESSOR)') $(ARGS)

bench-arm: setup-dev ## Count libedlab's instructions on ARMv7 and AArch64, with and without NEON
	$(PYTHON) bench/arm_counts.py $(ARGS)

setup-bench:
	@$(SETUP) audit bench
