"""Compilation, caching and intrinsics for kernels. No other module uses private parts of numba.

``pyproject.toml`` bounds numba's version, and ``tests/test_numba.py`` covers each private part.
``iterate_bits``, ``find_lowest_bit`` and ``count_bits`` are intrinsics, for use inside kernels only.
"""

import hashlib
import inspect
import re
import sys
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np
from numba import extending
from numba.core import cgutils
from numba.core.registry import CPUDispatcher, cpu_target

Function = TypeVar("Function", bound=Callable[..., Any])
_intrinsic: Any = extending.intrinsic  # it removes the first parameter, which a type checker cannot follow
_JIT_OPTIONS: Any = {"error_model": "numpy", "no_cfunc_wrapper": True}
_IMPORT_PATTERN = re.compile(r"^(?:from|import) ([\w.]+)(?: import (\([^)]*\)|.*))?", re.MULTILINE)
#: The text of each file when this process loaded it. A later edit on disk is not the code that runs.
_loaded_sources: dict[Path, str] = {}

# numba mangles a record type's name with a per-process counter, so two processes can cache one function
# for two record types under the same symbol. A checksum of the record's fields is the same in all.
numba.types.Record.mangling_args = property(lambda record: ("Record", (zlib.crc32(record.name.encode()),)))  # type: ignore[assignment, method-assign]


def compile_kernel(
    function: Function, dependencies: Sequence[Callable[..., Any]] = (), **jit_options: Any
) -> Function:
    """Compile ``function`` on first use, release the GIL while it runs, and cache it on disk.

    numba's own cache misses an edit to a callee or a constant in another file. This cache is keyed on
    every file of the package that the function's file imports, directly or indirectly.

    Parameters
    ----------
    function : callable
        A function in numba's nopython subset.
    dependencies : sequence of callable, optional
        For a closure, the functions that it calls but that its file does not import. The closure is
        cached once for each such sequence.
    **jit_options
        Passed to ``numba.njit``.

    Returns
    -------
    callable
        The numba dispatcher.
    """
    python_functions: list[Any] = [getattr(callee, "py_func", callee) for callee in (function, *dependencies)]
    if dependencies:
        names = " ".join(f"{callee.__module__}.{callee.__qualname__}" for callee in python_functions)
        function.__qualname__ = f"{function.__name__}_{zlib.crc32(names.encode()):x}"
    dispatcher: Any = numba.njit(function, nogil=True, **_JIT_OPTIONS, **jit_options)
    # Without a writable cache directory or a source file, each process compiles for itself.
    with suppress(RuntimeError, OSError):
        _record_source(function)
        source_hash = _hash_sources(python_functions)
        dispatcher.enable_caching()
        dispatcher._cache._cache_file._source_stamp = source_hash
        if dependencies:  # numba's key contains the pickled closure, which differs in every process
            dispatcher._cache._index_key = lambda signature, codegen: (signature, codegen.magic_tuple())
    return dispatcher


def compile_subroutine(function: Function) -> Function:
    """Compile a function that only kernels call. It has no Python wrapper, and is cached in its callers."""
    _record_source(function)
    dispatcher: Any = numba.njit(function, **_JIT_OPTIONS | {"no_cpython_wrapper": True})
    return dispatcher


def dispatch_on_dtype(declaration: Any) -> Any:
    """Act as ``functools.singledispatch`` inside kernels, on the dtype of the first argument, a record."""
    implementations: dict[np.dtype, Callable[..., Any]] = {}
    overload = extending.overload(declaration, _JIT_OPTIONS, strict=False)
    overload(lambda record, *_: implementations[record.dtype])

    def register(dtype: np.dtype) -> Callable[[Function], Function]:
        def add_implementation(function: Function) -> Function:
            _record_source(function)
            implementations[dtype] = function
            return function

        return add_implementation

    declaration.register = register
    return declaration


class _BitIterator(numba.types.SimpleIteratorType):
    """The type of ``iterate_bits``: a pointer to the remaining bits, which LLVM keeps in a register."""


extending.register_model(_BitIterator)(extending.models.OpaqueModel)


@_intrinsic
def iterate_bits(_: object, mask: numba.types.Type) -> tuple[object, object]:
    """Iterate over the indices of the set bits of ``mask``, in increasing order."""
    signature = _BitIterator("bit_iterator", numba.types.int64)(numba.types.int64)
    return signature, lambda _, builder, __, arguments: builder.bitcast(
        cgutils.alloca_once_value(builder, arguments[0]), cgutils.voidptr_t
    )


@extending.lower_builtin("iternext", _BitIterator)
def _pop_lowest_bit(context: Any, builder: Any, signature: Any, arguments: Any) -> object:
    """Emit one step of ``iterate_bits``: the index of the lowest set bit, and whether there was one."""
    pointer = builder.bitcast(arguments[0], context.get_value_type(numba.types.int64).as_pointer())
    bits = builder.load(pointer)
    builder.store(builder.and_(bits, builder.sub(bits, bits.type(1))), pointer)
    fields = builder.cttz(bits, cgutils.false_bit), cgutils.is_not_null(builder, bits)
    return cgutils.make_anonymous_struct(builder, fields)


@_intrinsic
def find_lowest_bit(_: object, mask: numba.types.Type) -> tuple[object, object]:
    """Return the index of the lowest set bit of ``mask``."""
    return mask(mask), lambda _, builder, __, arguments: builder.cttz(arguments[0], cgutils.false_bit)


@_intrinsic
def count_bits(_: object, mask: numba.types.Type) -> tuple[object, object]:
    """Return the number of set bits of ``mask``."""
    return mask(mask), lambda _, builder, __, arguments: builder.ctpop(arguments[0])


def find_kernels() -> dict[str, set[CPUDispatcher]]:
    """Return the kernels of the package's imported modules, by cache directory, ready for loading."""
    cpu_target.target_context.refresh()
    kernels: dict[str, set[CPUDispatcher]] = {}
    for module_name in [name for name in sys.modules if name.startswith("perceptlib.")]:
        for value in vars(sys.modules[module_name]).values():
            if isinstance(value, CPUDispatcher) and value.stats.cache_path:
                kernels.setdefault(value.stats.cache_path, set()).add(value)
    return kernels


def get_cached_signatures(kernel: Any) -> list[tuple[numba.types.Type, ...]]:
    """Return the signatures that ``kernel.compile`` can load from the disk cache on this CPU."""
    disk_cache, codegen = kernel._cache, kernel.targetctx.codegen()
    keys = disk_cache._cache_file._load_index()
    return [key[0] for key in keys if key == disk_cache._index_key(key[0], codegen)]


def _record_source(function: Callable[..., Any]) -> None:
    """Store the present text of the file that defines ``function``."""
    path = Path(inspect.getfile(function))
    with suppress(OSError):  # a function defined in a notebook has no file
        _loaded_sources[path] = path.read_text("utf-8")


def _hash_sources(functions: Sequence[Callable[..., Any]]) -> str:
    """Hash the files that define ``functions``, and the package's files that those import."""
    paths = list(dict.fromkeys(Path(inspect.getfile(function)) for function in functions))
    package_depth = (functions[0].__globals__.get("__package__") or "").count(".")
    package_directory = paths[0].parents[package_depth]
    for path in paths:  # breadth-first search: the list grows during the loop
        if path not in _loaded_sources:
            _loaded_sources[path] = path.read_text("utf-8")
        imported_paths = _find_imported_files(package_directory, _loaded_sources[path])
        paths += [imported for imported in imported_paths if imported not in paths]
    return hashlib.sha256("\0".join(_loaded_sources[path] for path in paths).encode()).hexdigest()


@cache
def _find_imported_files(package_directory: Path, source: str) -> list[Path]:
    """Return the files of the package that the top-level, absolute imports of ``source`` name."""
    stems = [
        package_directory.parent.joinpath(*module.split("."), name)
        for module, names in _IMPORT_PATTERN.findall(source)
        if module.partition(".")[0] == package_directory.name
        for name in ["", *re.findall(r"\w+", names)]
    ]
    paths = (path for stem in stems for path in (stem.with_suffix(".py"), stem / "__init__.py"))
    return [path for path in dict.fromkeys(paths) if path.is_file()]
