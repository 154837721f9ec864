PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: demo test reference chromium

demo: $(VENV)/demo.installed
	$(BIN)/dpgm demo --out dpgm-demo --overwrite

test: chromium $(VENV)/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	OMP_NUM_THREADS=1 $(BIN)/pytest -q --numprocesses 2 --dist loadfile

reference: $(VENV)/dev.installed
	$(BIN)/python docs/reference/generate.py

# The report's tests click through it in a browser.
chromium:
	@[ -n "$$DPGM_CHROMIUM" ] || command -v chromium || command -v chromium-browser || command -v google-chrome || \
	{ [ "$$(id -u)" = 0 ] && command -v apt-get && apt-get update -qq && \
	  DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends chromium fonts-dejavu-core; } || \
	{ echo "The tests need Chromium or Chrome. Install it (on Debian: sudo apt-get install chromium),"; \
	  echo "or set DPGM_CHROMIUM to its path."; exit 1; }

# pip comes last, so an environment that was left half made is made again.
$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
	{ echo "dpgm needs Python 3.11 or later. Name one, as in: make demo PYTHON=python3.13"; exit 1; }
	$(PYTHON) -m venv $(VENV)

$(VENV)/%.installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) ".[$*]"
	touch $@
