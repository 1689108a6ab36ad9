"""``python -m benchmarks [NAME …]`` prints every table, or those of the named modules."""

import pkgutil
import subprocess
import sys
from pathlib import Path

from perceptlib._warmup import compile_all_kernels

DIRECTORY = Path(__file__).parent

if __name__ == "__main__":
    module_names = [
        module.name
        for module in pkgutil.iter_modules([str(DIRECTORY)])
        if not module.ispkg and "\ndef main(" in (DIRECTORY / f"{module.name}.py").read_text("utf-8")
    ]
    compile_all_kernels()
    failed_names = []
    for name in sys.argv[1:] or module_names:
        print(f"\n## {name}\n", flush=True)
        # Each module gets a new process, so that its cold timings include imports and cache loading.
        if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"]).returncode:
            failed_names.append(name)
    sys.exit(f"Failed: {', '.join(failed_names)}" if failed_names else 0)
