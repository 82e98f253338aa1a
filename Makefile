VENV ?= .venv
BIN = $(VENV)/bin
SAMPLE = docs/sample.txt
# uv installs the interpreter that .python-version names. If uv is not on the PATH, any Python 3 installs it here.
UV := $(or $(shell command -v uv),.venv-uv/bin/uv)
INSTALL = $(UV) pip install --quiet --compile-bytecode --python $(VENV)

.PHONY: check test lint models

# Score one article: make check, or make check ARTICLE=story.html
check: $(VENV)/base
	@$(BIN)/fakenews check "$(or $(ARTICLE),$(SAMPLE))"

test: $(VENV)/development
	$(BIN)/pytest -q

lint: $(VENV)/development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Retrain the shipped models: make models FAKENEWS_CORPUS=path/to/corpus
CORPUS = $(or $(FAKENEWS_CORPUS),$(error Set FAKENEWS_CORPUS to the directory that contains en/, pt/ and everyday/))
ENGLISH = "$(CORPUS)/en" --also-validate "$(CORPUS)/en/transfer.jsonl.gz" \
	--everyday "$(CORPUS)/everyday/en.jsonl.gz" --everyday "$(CORPUS)/en/satire.jsonl.gz" \
	--teacher FacebookAI/roberta-base@e2da8e2f811d1448a5b465c236feacd80ffbac7b --teacher-cache build/teacher \
	--word-vectors sentence-transformers/all-MiniLM-L6-v2 --epochs 5
models: $(VENV)/training
	$(BIN)/fakenews train $(ENGLISH) --out build/fast
	cp build/fast/* .
	$(BIN)/fakenews train $(ENGLISH) --recipe thorough --out models/thorough
	rm models/thorough/frozen.npz models/thorough/tokenizer.json  # pretrained files come from the Hub
	$(BIN)/fakenews train $(foreach name,fakebr fakeonline outlets messages,"$(CORPUS)/pt/$(name).jsonl.gz") \
		--everyday "$(CORPUS)/everyday/pt.jsonl.gz" --text-column text_normalized --text-column text \
		--word-vectors sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2 --base-rate 0.34 --out models/pt
	$(BIN)/python -m benchmarks.card

.venv-uv/bin/uv:
	python3 -m venv .venv-uv
	.venv-uv/bin/pip install --quiet uv

$(VENV)/interpreter: .python-version | $(UV)
	$(UV) venv --quiet --seed --clear $(VENV)
	touch $@

$(VENV)/base: pyproject.toml $(VENV)/interpreter
	$(INSTALL) --editable .
	touch $@

# PyTorch's default Linux wheel is several gigabytes, so only `make models` installs it.
$(VENV)/development: $(VENV)/base
	$(INSTALL) --editable ".[train,app,cluster,sources,ocr]" --group dev
	touch $@

$(VENV)/training: $(VENV)/development
	$(INSTALL) --editable ".[train,transformers]"
	touch $@
