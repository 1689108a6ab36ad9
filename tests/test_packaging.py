import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("name", ["environment.yml", "binder/environment.yml"])
def test_conda_dependencies_match_pyproject(name):
    expected = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["dependencies"]
    expected = [line for line in expected if ";" not in line]  # conda finds a platform's builds by itself
    conda_dependencies = yaml.safe_load((ROOT / name).read_text("utf-8"))["dependencies"]
    packages = [
        line
        for line in conda_dependencies
        if isinstance(line, str) and not line.startswith(("python=", "pip"))
    ]
    packages += [line for line in conda_dependencies[-1]["pip"] if not line.startswith("-e")]
    assert sorted(line.replace("matplotlib-base", "matplotlib") for line in packages) == sorted(expected)


@pytest.mark.parametrize(
    ("code", "deferred_modules"),
    [
        ("import perceptlib", {"numpy", "numba"}),
        (
            "from perceptlib import chunks, cues",
            {"pandas", "matplotlib", "scipy.stats", "emcee", "arviz_stats"},
        ),
    ],
)
def test_slow_imports_are_deferred(code, deferred_modules):
    script = f"{code}; import sys; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert deferred_modules & set(loaded.split()) == set()


def test_compile_all_kernels_caches_every_kernel():
    script = """
import gc
from perceptlib._numba import CPUDispatcher, get_cached_signatures
from perceptlib._warmup import compile_all_kernels
compile_all_kernels()
for kernel in gc.get_objects():
    if isinstance(kernel, CPUDispatcher) and kernel.stats.cache_path:
        if kernel.__module__.startswith("perceptlib"):
            print(kernel.__name__, len(get_cached_signatures(kernel)))
"""
    lines = subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()
    assert len(lines) > 10
    assert [line for line in lines if line.endswith(" 0")] == []
