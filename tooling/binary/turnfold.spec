# PyInstaller's recipe for `make binary`. It builds a folder, since a single file would unpack itself at every start.
from pathlib import Path

from PyInstaller.utils.hooks import collect_data_files, copy_metadata, get_package_paths

site_packages, server = map(Path, get_package_paths("turnfold_server"))
# Commands are imported by name, so PyInstaller cannot find them by itself.
modules = [
    ".".join(path.relative_to(site_packages).with_suffix("").parts).removesuffix(".__init__")
    for path in server.rglob("*.py")
]

analysis = Analysis(
    [str(server / "__main__.py")],
    hiddenimports=modules,
    # The metadata has Turnfold's version, and the licence of each package that is bundled.
    datas=[
        *collect_data_files("turnfold_engine"),
        *collect_data_files("turnfold_server"),
        *copy_metadata("turnfold", recursive=True),
    ],
    # Nothing here uses these. `readline` would also bring in a library under the GPL.
    excludes=["readline", "setuptools", "tkinter"],
)
program = EXE(PYZ(analysis.pure), analysis.scripts, exclude_binaries=True, name="turnfold")
COLLECT(program, analysis.binaries, analysis.datas, name="turnfold")
