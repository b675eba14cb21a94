"""Regenerates the message classes in src/ from the schemas here. With --check, compares instead.

Needs grpcio-tools 1.62.3, in an environment of its own since it pins protobuf 4. Its output has no
runtime version check, so it loads on protobuf 4.25 to 7. Newer generators' output does not.
"""

import argparse
import subprocess
import sys
import tempfile
from importlib import metadata
from pathlib import Path

GENERATOR = "grpcio-tools==1.62.3"
SCHEMAS = Path(__file__).resolve().parent
SOURCE = SCHEMAS.parent / "src"


def generate() -> dict[Path, str]:
    """The text of each generated file, by its path under src/."""
    schemas = sorted(path.relative_to(SCHEMAS).as_posix() for path in SCHEMAS.rglob("*.proto"))
    with tempfile.TemporaryDirectory() as out:
        protoc = [sys.executable, "-m", "grpc_tools.protoc", "-I.", f"--python_out={out}", f"--pyi_out={out}"]
        subprocess.run([*protoc, *schemas], cwd=SCHEMAS, check=True)
        files = {path.relative_to(out): path.read_text("utf-8") for path in Path(out).rglob("*_pb2.py*")}
    # The stubs leave some generics bare, which strict mypy would report.
    return {path: "# mypy: ignore-errors\n" * (path.suffix == ".pyi") + text for path, text in files.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="fail if src/ differs, and write nothing")
    check = parser.parse_args().check
    if GENERATOR not in {f"{found.name}=={found.version}" for found in metadata.distributions()}:
        sys.exit(f"run this in a separate environment, after: pip install {GENERATOR}")
    for path, text in generate().items():
        target = SOURCE / path
        if not check:
            target.write_text(text, "utf-8", newline="\n")
        elif not target.exists() or target.read_text("utf-8") != text:
            sys.exit(f"{target} does not match its schema: run proto/generate.py")


if __name__ == "__main__":
    main()
