.PHONY: traces faults bench-emulator bench-tvla check-svd

traces: setup ## Capture emulated traces of TARGET into out/, and plot one with its phases
	$(EDLAB) capture '$(TARGET)' --phase all -n 100 --overwrite -o out/traces.zarr $(ARGS)

faults: setup ## Fault TARGET's signing on the emulated board
	$(EDLAB) faults '$(TARGET)' $(ARGS)

bench-emulator: setup ## Time the emulated board, with leakage and without
	$(PYTHON) tests/capture/emulator_benchmark.py

bench-tvla: setup ## Measure the time, memory and disk of a t-test on 100,000 traces; ARGS=N for fewer
	$(PYTHON) tests/capture/tvla_benchmark.py $(ARGS)

check-svd: setup ## Compare the boards' register addresses with their makers' descriptions
	$(PYTHON) -m pip download --quiet --no-deps --dest build cmsis-svd==0.4
	$(PYTHON) tests/capture/svd_check.py build/cmsis-svd-0.4.tar.gz
