# Each target first builds .venv, or brings it up to date. Nothing is compiled.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.ready
GPU_STACK := out/gpu-stack

.PHONY: demo test lint docs wheel check-wheel check-small-install gpu-check gpu-stack install clean

demo: $(READY)
	$(BIN)/sampfx propose -o out/demo --overwrite \
		"$$($(BIN)/python -c 'import skimage; print(skimage.__path__[0])')/data/motorcycle_left.png"
	@echo "The proposals and their picture are in out/demo."

# A process with one thread for each core: more threads would starve each other.
# The two MALLOC settings let glibc keep its memory, which a virtual machine is slow to hand out.
test: $(READY)
	OMP_NUM_THREADS=1 MALLOC_TRIM_THRESHOLD_=1000000000 MALLOC_MMAP_THRESHOLD_=1000000000 \
		$(BIN)/python -m pytest -n auto --maxprocesses 4 --dist loadfile $(ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The manual as a site. A broken link, or a page that the sidebar lacks, fails the build.
docs: $(READY)
	$(BIN)/sphinx-build --quiet --fresh-env --fail-on-warning --conf-dir docs/site . out/docs
	@echo "Open out/docs/index.html."

# Files left in build/ by an earlier run would end up in the wheel.
wheel: $(READY)
	rm -rf build dist
	$(BIN)/python -m pip wheel --quiet --no-deps --wheel-dir dist .

check-wheel: wheel
	$(BIN)/python .ci/check_wheel.py dist/sampfx-*.whl

check-small-install: $(READY)
	$(BIN)/python .ci/check_small_install.py

# It installs nothing, and takes the host's Python where there is no .venv.
gpu-check:
	PYTHONPATH=.:$(GPU_STACK) $(or $(wildcard $(BIN)/python),$(PYTHON)) tools/gpu_check.py $(ARGS)

# What a host that has torch, numba, timm and scikit-image still lacks, to be copied there.
gpu-stack:
	$(PYTHON) -m pip install --upgrade --no-deps --no-compile --only-binary :all: \
		--target $(GPU_STACK) $(ARGS) mmdet==3.3.0 mmengine==0.10.7 mmcv-lite==2.1.0 lvis==0.5.3 \
		'setuptools<82' pycocotools msgspec shapely terminaltables addict termcolor yapf platformdirs

install: $(READY)

# mmcv asks for the OpenCV with a GUI, which a server without libGL cannot import. The build that
# replaces it needs none, and has SEEDS and the structured forest. All builds share one folder.
$(READY): pyproject.toml setup.py sampfx/upstream/startup.py
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --editable '.[test,lint,docs]'
	$(BIN)/python -m pip uninstall --yes opencv-python
	$(BIN)/python -m pip install --no-deps --force-reinstall opencv-contrib-python-headless
	$(BIN)/python -c 'import cv2'
	touch $@

clean:
	rm -rf build deploy/build dist out/demo out/docs out/gpu-check
