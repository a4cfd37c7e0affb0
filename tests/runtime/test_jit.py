import os
import shutil
import subprocess
import sys

from nearfold.runtime import jit

HELPER = """
from nearfold.runtime.jit import helper
{imports}

@helper
def {name}():
    return {value}
"""
KERNEL = """
from nearfold.kernels.middle import middle
from nearfold.runtime.jit import kernel

@kernel
def outer():
    return middle()

print(outer(), len(outer.stats.cache_hits))
"""


def test_the_cache_serves_until_a_helper_two_files_away_changes(tmp_path):
    kernels, runtime = tmp_path / "nearfold" / "kernels", tmp_path / "nearfold" / "runtime"
    for folder in (kernels.parent, kernels, runtime):
        folder.mkdir()
        (folder / "__init__.py").touch()
    shutil.copy(jit.__file__, runtime)
    (kernels / "outer.py").write_text(KERNEL)
    imports = "from nearfold.kernels.inner import inner"
    (kernels / "middle.py").write_text(
        HELPER.format(imports=imports, name="middle", value="inner()")
    )

    def value_hits_and_notices(value):
        (kernels / "inner.py").write_text(HELPER.format(imports="", name="inner", value=value))
        command = [sys.executable, "-B", "-c", "import nearfold.kernels.outer"]
        settings = {"PYTHONPATH": str(tmp_path), "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        run = subprocess.run(command, env=os.environ | settings, text=True, capture_output=True)
        return [*run.stdout.split(), run.stderr.count("compiling")]

    assert value_hits_and_notices(7) == ["7", "0", 1]
    assert value_hits_and_notices(7) == ["7", "1", 0]
    assert value_hits_and_notices(8) == ["8", "0", 1]
