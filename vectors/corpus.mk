# The search behind vectors/data/corpus.txt. `make -j corpus` runs its parts side by side, and a
# run that was stopped goes on from the parts that it finished.

.PHONY: corpus

CORPUS ?= vectors/data/corpus.txt
CORPUS_WORK ?= build/corpus
CORPUS_FLAGS ?= -O3 -march=native -flto
# Each search, and the logarithm of its number of candidates.
CORPUS_SEARCHES ?= key-24 signature-24 point-26 secret-32 nonce-32 challenge-32 fraction-32
CORPUS_PARTS := $(foreach part,0 1 2 3 4 5 6 7 8 9 a b c d e f,$(CORPUS_SEARCHES:%=%-$(part)))

corpus: $(CORPUS_PARTS:%=$(CORPUS_WORK)/%.txt) ## Search again for the corpus of extreme values
	@awk '{ print ($$4 == "fewest-steps" ? $$6 : -$$6), $$0 }' $^ \
		| LC_ALL=C sort -k2,2 -k4,5 -k6,6n -k1,1n -k3,3n \
		| awk '!seen[$$2, $$4, $$5, $$6]++' | cut -d' ' -f2- > $(CORPUS)

$(CORPUS_WORK)/%.txt: $(CORPUS_WORK)/search
	$< $(subst -, ,$*) > $@.part
	@mv $@.part $@

$(CORPUS_WORK)/search: $(wildcard vectors/corpus/*.[ch])
	mkdir -p $(@D)
	$(CC) -std=gnu11 $(CORPUS_FLAGS) -DEDLAB_FIELD_51 -Iimpl/include -Iimpl/src \
		$(filter %.c,$^) impl/src/*.c -o $@
