"""Each use of numba's private parts: cache invalidation and listing, record names and bit intrinsics."""

import importlib
import subprocess
import sys

import pytest

from perceptlib import _numba, cues

SOURCES = {
    "__init__": "",
    "constants": "SCALE = 2\n",
    "inner": """from perceptlib._numba import compile_subroutine
from toy import (
    constants,
)
@compile_subroutine
def scale_value(x):
    return constants.SCALE * x + 0
""",
    "outer": """from perceptlib._numba import compile_kernel
from toy.inner import scale_value
@compile_kernel
def run_kernel(x):
    return scale_value(x)
""",
    "unrelated": "SCALE = 2\n",
}


@pytest.fixture
def example_package(tmp_path, monkeypatch):
    (tmp_path / "toy").mkdir()
    for name, source in SOURCES.items():
        (tmp_path / "toy" / f"{name}.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def import_kernel():
        """Import the kernel as a new process would."""
        monkeypatch.setattr("perceptlib._numba._loaded_sources", {})
        for name in [name for name in sys.modules if name.partition(".")[0] == "toy"]:
            del sys.modules[name]
        return importlib.import_module("toy.outer").run_kernel

    def edit_module(name, old, new):
        (tmp_path / "toy" / f"{name}.py").write_text(SOURCES[name].replace(old, new))

    return import_kernel, edit_module


@pytest.mark.parametrize(
    ("change", "expected", "expected_hit_count"),
    [(("constants", "2", "3"), 30, 0), (("inner", "+ 0", "+ 1"), 21, 0), (("unrelated", "2", "3"), 20, 1)],
)
def test_an_edit_recompiles_exactly_the_kernels_that_import_it(
    example_package, change, expected, expected_hit_count
):
    import_kernel, edit_module = example_package
    assert import_kernel()(10) == 20
    edit_module(*change)
    kernel = import_kernel()
    assert kernel(10) == expected
    assert sum(kernel.stats.cache_hits.values()) == expected_hit_count


def test_code_loaded_before_an_edit_is_not_cached_as_the_edited_code(example_package):
    import_kernel, edit_module = example_package
    old = import_kernel()
    edit_module("inner", "+ 0", "+ 1")
    assert old(10) == 20
    assert import_kernel()(10) == 21


def test_cached_signatures_are_those_that_a_new_process_can_load(example_package):
    import_kernel, edit_module = example_package
    assert _numba.get_cached_signatures(import_kernel()) == []
    kernel = import_kernel()
    kernel(1.5)
    assert _numba.get_cached_signatures(import_kernel()) == kernel.signatures
    edit_module("constants", "2", "3")
    assert _numba.get_cached_signatures(import_kernel()) == []


def test_find_kernels_groups_imported_kernels_by_cache_directory():
    kernels_by_directory = _numba.find_kernels()
    modules = {kernel.__module__ for kernels in kernels_by_directory.values() for kernel in kernels}
    assert any(module.startswith(cues.__name__) for module in modules)
    for directory, kernels in kernels_by_directory.items():
        assert {kernel.stats.cache_path for kernel in kernels} == {directory}


def test_record_symbols_do_not_depend_on_the_order_of_definition():
    script = """
import sys, numba, numpy, perceptlib._numba
from numba.core.itanium_mangler import mangle_type
records = {field: numba.from_dtype(numpy.dtype([(field, float)])) for field in sys.argv[1]}
print(mangle_type(records["a"]), mangle_type(records["b"]))
"""
    forward, backward = (
        subprocess.check_output([sys.executable, "-c", script, order]).split() for order in ("ab", "ba")
    )
    assert forward == backward
    assert forward[0] != forward[1]


@_numba.compile_kernel
def inspect_bits(mask):
    """Apply each bit intrinsic to ``mask``."""
    return list(_numba.iterate_bits(mask)), _numba.find_lowest_bit(mask), _numba.count_bits(mask)


@pytest.mark.parametrize(
    ("mask", "indices"), [(0, []), (0b1010, [1, 3]), (-(2**63), [63]), (-1, [*range(64)])]
)
def test_bit_intrinsics_find_the_set_bits(mask, indices):
    assert inspect_bits(mask) == (indices, min(indices, default=64), len(indices))
