.PHONY: ct-calibrate ct-calibrate-runtimes

ct-calibrate: setup ## Measure the timing test's false alarms and its reach (about 10 minutes)
	$(PYTHON) ct-tests/calibrate.py '$(TARGET)' $(ARGS)

ct-calibrate-runtimes: setup ## The same for signers in Python, Node, Java and Go (about 45 minutes)
	$(PYTHON) ct-tests/calibrate_runtimes.py $(ARGS)
