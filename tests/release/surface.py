"""Describe the public API as plain data, and find what a description promises that the code no longer has.

To pin a new release: python -m tests.release.surface > tests/release/stored/api_<commit>.json
"""

import dataclasses
import importlib
import inspect
import json
import re
from pathlib import Path

import click

from recordio.cli import main
from recordio.tfds import features

STORED = Path(__file__).parent / "stored"

_TASKS = ["classification", "detection", "segmentation", "video", "volumetric"]
CORE_MODULES = [
    "recordio",
    "recordio.arrow",
    "recordio.image",
    "recordio.random",
    "recordio.tasks",
    *(f"recordio.tasks.{name}" for name in ["base", "builder", "keys", *_TASKS]),
    "recordio.testing",
    "recordio.tfds",
    "recordio.tfds.features",
]
PARTNER_MODULES = [
    "recordio.jax",
    "recordio.torch",
    "recordio_tf",
    "recordio_tf.crosscheck",
    "recordio_tf.image",
    "recordio_tf.random",
    "recordio_tf.tasks",
    *(f"recordio_tf.tasks.{name}" for name in _TASKS),
    "recordio_tf.tfds",
]
ENGINE_MODULES = ["recordio.beam", "recordio.ray", "recordio.spark"]
# Users get these from a function. Their constructors take private types.
NOT_CONSTRUCTED = {"Dataset", "DatasetIterator", "DatasetBuilder", *features.__all__}
_PROTOCOLS = {"call", "enter", "exit", "getitem", "getitems", "iter", "len", "next"}
_POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")


def public_names(module):
    return getattr(module, "__all__", None) or [n for n in vars(module) if re.fullmatch("[A-Z][A-Z_]*", n)]


def is_ours(value):
    return (getattr(value, "__module__", None) or "").startswith("recordio")


def public_members(cls):
    """The methods, properties and fields that our own classes give `cls`."""
    names = {name for base in cls.__mro__ if is_ours(base) for name in vars(base)}
    names.update(field.name for field in (dataclasses.fields(cls) if dataclasses.is_dataclass(cls) else ()))
    return sorted(name for name in names if not name.startswith("_") or name.strip("_") in _PROTOCOLS)


def parameters(function):
    """Each parameter's name, kind and, if it has one, default."""
    try:
        found = inspect.signature(function).parameters.values()
    except ValueError:  # An exception or warning with a built-in constructor.
        return []
    return [[p.name, p.kind.name] + ([] if p.default is p.empty else [repr(p.default)]) for p in found]


def _describe(name, value):
    if inspect.isfunction(value) or inspect.ismethod(value):
        return {"parameters": parameters(value)}
    if isinstance(value, str | int):
        return {"value": value}
    if dataclasses.is_dataclass(value) and not inspect.isclass(value):
        return {"members": {key: _describe(key, item) for key, item in dataclasses.asdict(value).items()}}
    if not inspect.isclass(value) or not is_ours(value) or value.__module__.endswith("_pb2"):
        return {}
    members = {key: _describe(key, getattr(value, key, None)) for key in public_members(value)}
    return {"members": members} | ({} if name in NOT_CONSTRUCTED else {"parameters": parameters(value)})


def describe_module(name):
    module = importlib.import_module(name)
    return {"members": {key: _describe(key, getattr(module, key)) for key in sorted(public_names(module))}}


def describe_command(command=main):
    members = {name: describe_command(sub) for name, sub in getattr(command, "commands", {}).items()}
    arguments = [p for p in command.params if isinstance(p, click.Argument)]
    for position, argument in enumerate(arguments):
        members[f"argument {position}"] = {"value": argument.nargs, "required": argument.required}
    for option in (p for p in command.params if isinstance(p, click.Option)):
        choices = {str(choice): {} for choice in getattr(option.type, "choices", ())}
        for flag in (*option.opts, *option.secondary_opts):
            members[flag] = {"value": option.is_flag, "required": option.required, "members": choices}
    return {"members": members}


def breaks(released, current, path):
    """Each way in which a program written against `released` could fail on `current`."""
    if released.get("value", current.get("value")) != current.get("value"):
        yield f"{path} was {released['value']!r}"
    if current.get("required") and not released.get("required"):
        yield f"{path} is now required"
    if "parameters" in released:
        yield from _parameter_breaks(released["parameters"], current.get("parameters", []), path)
    old, new = released.get("members", {}), current.get("members", {})
    for name in old.keys() | new.keys():
        if name not in new:
            yield f"{path}.{name} is gone"
        elif name in old or new[name].get("required"):
            yield from breaks(old.get(name, {}), new[name], f"{path}.{name}")


def _parameter_breaks(released, current, path):
    now = {name: (position, kind, default) for position, (name, kind, *default) in enumerate(current)}
    for position, (name, kind, *default) in enumerate(released):
        if kind.startswith("VAR_"):
            if kind not in [found for _, found, _ in now.values()]:
                yield f"{path} no longer takes *{name}"
        elif name not in now or (now[name][1] == "POSITIONAL_ONLY" != kind):
            yield f"{path} no longer takes {name}="
        elif kind in _POSITIONAL and (now[name][0] != position or now[name][1] not in _POSITIONAL):
            yield f"{path} no longer takes {name} in position {position}"
        elif default and default != now[name][2]:
            yield f"{path} had the default {name}={default[0]}"
    for name in now.keys() - {name for name, *_ in released}:
        if not now[name][2] and not now[name][1].startswith("VAR_"):
            yield f"{path} now requires {name}"


def releases():
    return [json.loads(path.read_text("ascii")) for path in sorted(STORED.glob("api_*.json"))]


if __name__ == "__main__":
    described = {name: describe_module(name) for name in CORE_MODULES + PARTNER_MODULES}
    modules = [
        f'{json.dumps(name)}: {{"members": {{\n'
        + ",\n".join(f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in module["members"].items())
        + "}}"
        for name, module in (described | {"commands": describe_command()}).items()
    ]
    print("{" + ",\n".join(modules) + "}")  # One public name to a line.
