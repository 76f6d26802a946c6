"""The setup.py of every Python package under src/, for colcon. pip uses pyproject.toml.

A module named *_node is installed as an executable of that name, which calls its `main`.
"""

from glob import glob
from pathlib import Path
from xml.etree import ElementTree

from setuptools import find_packages, setup

manifest = ElementTree.parse("package.xml")
name = manifest.findtext("name")
nodes = [f"{path.stem} = {name}.{path.stem}:main" for path in sorted(Path(name).glob("*_node.py"))]
commands = {
    "firl_bringup": ["prepare = firl_bringup.prepare:main"],
    "firl_tools": ["firl = firl_tools.cli:main"],
}.get(name, [])
# Whatever lies in the package's folder, as in the wheel. Only this glob follows links.
files = glob("**/*.*", root_dir=name, recursive=True)  # noqa: PTH207
data = [file for file in files if "__pycache__" not in file and not file.endswith(".py")]
launch_files = [str(path) for path in Path("launch").glob("*.launch.py")]

setup(
    name=name,
    version=manifest.findtext("version"),
    description=manifest.findtext("description"),
    maintainer=manifest.findtext("maintainer"),
    maintainer_email=manifest.find("maintainer").get("email"),
    license=manifest.findtext("license"),
    packages=find_packages(include=[name, f"{name}.*"]),
    package_data={name: data},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{name}"]),
        (f"share/{name}", ["package.xml"]),
        *([(f"share/{name}/launch", launch_files)] if launch_files else []),
    ],
    entry_points={"console_scripts": nodes + commands},
    extras_require={"test": ["pytest"]},
    zip_safe=False,
)
