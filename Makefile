# `make book` and `make test` set up .venv themselves. See book/reference/building.md.

# The first of these programs that is Python 3.15 or newer. Set PYTHON to name another.
IS_SUPPORTED = -c 'import sys; sys.exit(sys.version_info < (3, 15))' 2>/dev/null
PYTHON = $(shell for name in python3 python3.15 python; do \
	$$name $(IS_SUPPORTED) && echo $$name && break; done)
BIN = .venv/bin
# Wheels only: a library without one fails at once and by name, and is never compiled.
INSTALL = $(BIN)/uv pip install --python $(BIN)/python --constraint constraints.txt \
	--only-binary :all: --no-binary asdlib

# Set these on the command line: make book DATA=recordings MACHINE="fan pump" SET=search.seed=1
DATA =
MACHINE =
PROFILE =
SET =
OUT =
WEEK =
PORT = 8000
# NO_SOLUTIONS=1 builds the book without the exercises' solutions.
# CPU_TORCH=1 takes torch's CPU build. On Linux, the default build brings 5.4 GB of CUDA libraries.

quoted = '$(subst ','\'',$(1))'
option = $(if $(2),$(1)=$(call quoted,$(2)))
options = $(foreach value,$(2),$(call option,$(1),$(value)))

.PHONY: book pdf serve env test lint pytest lab exercises record bench

book pdf: env
	$(strip $(BIN)/asdlib book $(if $(filter pdf,$@),--pdf) $(call options,--machine,$(MACHINE)) \
		$(call options,--set,$(SET)) $(call option,--profile,$(PROFILE)) \
		$(if $(NO_SOLUTIONS),--no-solutions)) \
		$(call option,--data,$(DATA)) $(call option,--out,$(OUT))

# Exercises run in the page only over HTTP. This serves the built book to this computer alone.
serve: env
	$(BIN)/python -m http.server $(call quoted,$(PORT)) --bind 127.0.0.1 \
		--directory $(call quoted,$(or $(OUT),book/_build)/html)

# Each notebook's .py is the source. Its paired .ipynb, for JupyterLab and papermill, is renewed
# if it is missing or older, then given the same time so that both see that the pair agrees.
UNPAIRED = $(shell for py in $(wildcard notebooks/*.py notebooks/*/*.py); do \
	[ -e $${py%py}ipynb ] && [ ! $$py -nt $${py%py}ipynb ] || echo $$py; done)

env: .venv/installed
	@$(if $(UNPAIRED),$(BIN)/jupytext --quiet --to ipynb --update $(UNPAIRED))
	@$(foreach py,$(UNPAIRED),touch -r $(py) $(py:.py=.ipynb);)

.venv/installed: pyproject.toml constraints.txt
	$(if $(shell $(or $(PYTHON),false) $(IS_SUPPORTED) && echo yes),,$(error \
		asdlib needs Python 3.15 or newer: install it from python.org or with `uv python install 3.15`))
	@$(BIN)/python $(IS_SUPPORTED) && test -x $(BIN)/pip || $(PYTHON) -m venv --clear .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --only-binary :all: \
		--constraint constraints.txt uv
	$(INSTALL) --quiet --compile-bytecode $(if $(CPU_TORCH),--torch-backend cpu) --editable '.[dev]'
	$(BIN)/python -m compileall -q src
	@# JupyterLab saves the kernel's display name in a notebook, so make it the one in the sources.
	$(BIN)/python -m ipykernel install --sys-prefix --display-name 'Python 3'
	touch $@

# The static checks run beside pytest, and a failure of either lets the other finish.
test: env
	@$(MAKE) --no-print-directory --jobs=2 --keep-going lint pytest

lint: env
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports
	$(BIN)/mypy

# The tests start many interpreters, so they need the bytecode cache. With worksteal, a worker runs
# consecutive tests, which share fixtures, and takes over another's once it has finished its own.
pytest: env
	OMP_NUM_THREADS=1 PYTHONDONTWRITEBYTECODE= \
		$(BIN)/pytest --numprocesses=auto --maxprocesses=4 --dist=worksteal

lab: env
	$(BIN)/jupyter lab notebooks

exercises: env
	$(BIN)/asdlib exercises $(call quoted,$(or $(OUT),$(error Name a folder: make exercises OUT=DIR))) \
		$(call option,--week,$(WEEK))

record: env
	$(BIN)/asdlib record $(call quoted,$(or $(DATA),$(error Name a folder: make record DATA=DIR)))
	$(BIN)/python -m asdlib.study.readme

bench: env
	$(INSTALL) --quiet --editable '.[bench]'
	$(BIN)/python -m benchmarks
