PYTHON ?= python3
EXTRAS ?= dev
BIN := .venv/bin
DEMO := runs/demo
INSTALLED := .venv/installed-$(EXTRAS)

.PHONY: setup system test lint demo wine

setup: system $(INSTALLED)

system:
	@sh scripts/system-packages.sh $(PYTHON)

$(INSTALLED): pyproject.toml constraints.txt | system
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[$(EXTRAS)]'
	touch '$@'

test: setup
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n auto --dist loadfile

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	git ls-files -z '*.c' '*.h' | xargs -0 $(BIN)/clang-format --dry-run --Werror

demo: setup
	rm -rf $(DEMO)
	$(BIN)/aar-data simulate $(DEMO)/herd.csv --animals 6 --minutes 20
	$(BIN)/aar-deploy --data $(DEMO)/herd.csv --board mps2-an386 --minutes 1.25 --runs $(DEMO)

# Not part of CI. Needs wine, micromamba and uv.
wine: setup
	ZIG_PYTHON='$(abspath $(BIN))/python' bash scripts/wine.sh .venv/wine
