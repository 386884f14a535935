.PHONY: bench speed-page setup-bench

bench: setup-bench ## Measure TARGET's speed and memory beside the fastest other libraries
	$(EDLAB) bench '$(TARGET)' $(ARGS)

speed-page: setup-bench ## Measure again, and rewrite the figures of PROCESSOR in docs/speed.md
	$(PYTHON) bench/speed_page.py $(if $(PROCESSOR),--processor '$(PROCESSOR)') $(ARGS)

setup-bench:
	@$(SETUP) audit bench
