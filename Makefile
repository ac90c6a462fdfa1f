PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
FOLDERS := models inference corpus analysis estimators validation

.PHONY: demo test test-slow lint links

demo: $(VENV)/.installed
	$(BIN)/opinionlab demo

test: $(VENV)/.installed-dev
	$(BIN)/pytest -n 2 --dist worksteal

test-slow: $(VENV)/.installed-dev
	$(BIN)/pytest -n 2 -m slow

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	$(MAKE) links
	touch $@ $(VENV)/.installed

# mypy, import-linter and editors need the folders in the shape in which they install.
links:
	mkdir -p .dev
	ln -sfn ../api .dev/opinionlab
	for folder in $(FOLDERS); do ln -sfn ../$$folder api/$$folder; done
	echo "$(CURDIR)/.dev" > "$$($(BIN)/python -c 'import site; print(site.getsitepackages()[0])')/opinionlab-dev.pth"
