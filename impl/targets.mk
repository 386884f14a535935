# The C library's long campaigns, included by the top Makefile.

.PHONY: lib-agree arm-agree masked-agree tables gadgets

AGREE_ROUNDS ?= 1000000
ARM_ROUNDS ?= 2000
# A backend whose instructions this processor lacks runs with its multiplications written out.
real_or_emulated = $(if $(shell grep -m 1 -ow $(2) /proc/cpuinfo),BACKEND,EMULATE)_$(1)
AGREE_BUILDS ?= BACKEND_PORTABLE BACKEND_ADX BACKEND_AVX2 FIELD_25 \
	$(call real_or_emulated,AVX512,avx512f) $(call real_or_emulated,IFMA,avx512ifma)
AGREE_RESULTS := $(AGREE_BUILDS:%=build/agree/%.digest)

lib-agree: $(AGREE_RESULTS) ## Check that the C library's backends agree on a million random inputs
	@grep -H . $^
	@test "$$(cut -d ' ' -f 2 $^ | sort -u | wc -l)" = 1 && echo 'All builds agree.'

.PHONY: $(AGREE_RESULTS)
$(AGREE_RESULTS): build/agree/%.digest:
	@mkdir -p $(@D)
	$(AGREE_CC) -O2 -DEDLAB_$(basename $*) -Iimpl/include impl/src/*.c impl/tests/selftest.c \
		-o $(basename $@)
	$(AGREE_RUN) $(basename $@) $(AGREE_ROUNDS) > $@

# A build whose name ends in .aarch64 or .armv7 runs under emulation.
AGREE_CC = $(CC)
build/agree/%.aarch64.digest: AGREE_CC = aarch64-linux-gnu-gcc -static
build/agree/%.aarch64.digest: AGREE_RUN = qemu-aarch64
build/agree/%.armv7.digest: AGREE_CC = arm-linux-gnueabihf-gcc -static
build/agree/%.armv7.digest: AGREE_RUN = qemu-arm

arm-agree: ## The same for the Arm backends under emulation, on 2,000 inputs
	$(MAKE) lib-agree AGREE_ROUNDS=$(ARM_ROUNDS) \
		AGREE_BUILDS='BACKEND_PORTABLE PROFILE_LARGE.armv7 BACKEND_NEON.armv7 BACKEND_NEON.aarch64'

tables: ## Regenerate the C library's tables
	python3 scripts/generate_tables.py

gadgets: ## Regenerate the masked signer's assembly
	python3 scripts/generate_gadgets.py

masked-agree: ## Check that masked and plain signing agree on 100,000 random inputs
	@mkdir -p build/agree
	$(CC) -O2 -DEDLAB_MASKED -Iimpl/include impl/src/*.c impl/tests/selftest.c -o build/agree/masked
	build/agree/masked 100000
