.PHONY: ct-matrix

ct-matrix: ## Check TARGET under each compiler, optimisation level and architecture
	@$(SETUP) audit matrix
	$(EDLAB) ct '$(TARGET)' --matrix $(ARGS)
ifeq ($(TARGET) $(ARGS),edlab )
	$(EDLAB) ct edlab:neon+aarch64 --matrix --cells '*/aarch64/*,*/armv7/*'
endif
