.PHONY: ct-calibrate ct-calibrate-runtimes survey-timing

ct-calibrate: setup ## Measure the timing test's false alarms and its reach (about 10 minutes)
	$(PYTHON) ct-tests/calibrate.py '$(TARGET)' $(ARGS)

ct-calibrate-runtimes: setup ## The same for signers in Python, Node, Java and Go (about 45 minutes)
	$(PYTHON) ct-tests/calibrate_runtimes.py $(ARGS)

survey-timing: setup-survey ## Time every library that has an adapter, and update docs/survey.md
	$(PYTHON) ct-tests/survey_timing.py $(SURVEY) $(ARGS)
