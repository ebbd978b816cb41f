"""The package works when installed outside the checkout."""

import shutil
import site
import subprocess
import sys
import sysconfig
import venv
from importlib import metadata
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PROJECT_FILES = ["pyproject.toml", "napari.yaml", "README.md", "LICENSE", ".gitignore"]
BUILD = [sys.executable, "-m", "build", "--no-isolation"]

DESCRIBE_PLUGIN = """
import npe2, napari_scribbleseg
manager = npe2.PluginManager.instance()
manager.discover()
manifest = manager.get_manifest("napari-scribbleseg")
for command in manifest.contributions.commands:
    print(command.python_name)
print(napari_scribbleseg.__file__)
"""


def run(*command, **keywords):
    process = subprocess.run(command, capture_output=True, text=True, **keywords)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


def source_files(package):
    return {path.relative_to(package) for path in package.rglob("*") if "__pycache__" not in path.parts}


@pytest.fixture
def checkout(tmp_path):
    """A copy of the project as it is now, committed or not."""
    folder = tmp_path / "checkout"
    shutil.copytree(ROOT / "src", folder / "src", ignore=shutil.ignore_patterns("__pycache__"))
    for name in PROJECT_FILES:
        shutil.copy(ROOT / name, folder)
    return folder


def as_wheel(checkout):
    run(*BUILD, checkout)
    (wheel,) = (checkout / "dist").glob("*.whl")
    return wheel


def as_git_url(checkout):
    run("git", "init", cwd=checkout)
    run("git", "add", ".", cwd=checkout)
    run("git", "-c", "user.name=test", "-c", "user.email=test@example.org", "commit", "-m", "test", cwd=checkout)
    return f"git+{checkout.as_uri()}"


@pytest.mark.parametrize("publish", [as_wheel, as_git_url])
def test_napari_lists_the_installed_plugin_and_the_demo_runs(publish, checkout, tmp_path, user_environment):
    prefix = tmp_path / "environment"
    venv.create(prefix)
    paths = sysconfig.get_paths("venv", vars={"base": prefix, "platbase": prefix})
    packages, scripts = Path(paths["purelib"]), Path(paths["scripts"])
    # Borrow the dependencies. Their folder's own .pth files are not read, so an editable checkout stays out of sight.
    (packages / "dependencies.pth").write_text("\n".join(site.getsitepackages()))
    outside = {"cwd": tmp_path, "env": user_environment}
    install = ["-m", "pip", "install", "--no-deps", "--no-index", "--no-build-isolation", "--ignore-installed"]
    run(scripts / "python", *install, publish(checkout), **outside)

    assert source_files(packages / "napari_scribbleseg") == source_files(checkout / "src" / "napari_scribbleseg")
    assert (packages / "napari_scribbleseg_manifest" / "napari.yaml").is_file()
    description = run(scripts / "python", "-c", DESCRIBE_PLUGIN, **outside)
    assert "ScribbleDock" in description
    assert str(packages / "napari_scribbleseg") in description
    written = run(scripts / "scribbleseg", "demo", "--output", "demo", **outside).splitlines()
    assert [Path(path).suffix for path in written if Path(path).is_file()] == [".tif", ".png"]


def test_the_manifest_is_valid():
    assert "valid!" in run(sys.executable, "-m", "npe2", "validate", "--imports", ROOT / "napari.yaml")


def test_the_package_has_what_the_plugin_hub_shows():
    fields = metadata.metadata("napari-scribbleseg")
    assert all(fields[name] for name in ("Summary", "Description", "Author", "License-Expression", "Requires-Python"))
    assert "Framework :: napari" in fields.get_all("Classifier")
    defaults = [requirement for requirement in fields.get_all("Requires-Dist") if "extra ==" not in requirement]
    assert not [name for name in defaults if name.lower().startswith(("pyqt", "pyside", "napari["))]


def test_the_solver_imports_none_of_the_viewers_libraries():
    script = "import sys; from napari_scribbleseg import Segmenter, Settings, segment, solve; print(*sys.modules)"
    imported = set(run(sys.executable, "-c", script).split())
    assert "napari_scribbleseg.solver" in imported
    assert not imported & {"napari", "qtpy", "PyQt6", "pydantic", "dask"}
