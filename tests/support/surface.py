"""Describes what programs can rely on: names, arguments, fields, flags and the C headers.

Run with a release installed, it prints the description that tests/release holds that release to.
"""

import dataclasses
import inspect
import json
import re
import typing
from pathlib import Path

import pytest
import typer

import leakbench as lb
from leakbench import cli

HEADERS = ("leakbench.h", "countermeasures.h")
SPECIAL_METHODS = ("__init__", "__call__", "__len__", "__getitem__", "__contains__", "_repr_html_")
PLAIN_TYPES = (bool, int, float, str, bytes, tuple, type(None))


def describe_parameters(function):
    described = []
    for parameter in inspect.signature(function).parameters.values():
        entry = {"name": parameter.name, "kind": parameter.kind.name}
        if isinstance(parameter.default, PLAIN_TYPES):
            entry["default"] = repr(parameter.default)
        elif parameter.default is not parameter.empty:
            entry["default"] = "given"
        described.append(entry)
    return described


def is_ours(value):
    return getattr(value, "__module__", "").startswith("leakbench")


def public_members(cls):
    names = [name for name in dir(cls) if not name.startswith("_") or name in SPECIAL_METHODS]
    return {name: inspect.getattr_static(cls, name) for name in names}


def describe_class(cls):
    attributes = set()
    if dataclasses.is_dataclass(cls):
        names = [field.name for field in dataclasses.fields(cls)]
        attributes = {name for name in names if not name.startswith("_")}
    methods = {}
    for name, member in public_members(cls).items():
        if inspect.isroutine(member) and callable(getattr(cls, name)):
            if is_ours(getattr(cls, name)):
                methods[name] = describe_parameters(getattr(cls, name))
        elif not name.startswith("_"):
            attributes.add(name)
    if cls.__name__ not in lb.__all__:  # users receive these, and never construct them
        methods.pop("__init__", None)
    return {"attributes": sorted(attributes), "methods": methods}


def classes_in(annotation):
    if inspect.isclass(annotation) and is_ours(annotation):
        yield annotation
    for argument in typing.get_args(annotation):
        yield from classes_in(argument)


def public_classes():
    """The exported classes, those that exported functions return, and those in their fields."""
    waiting = []
    # A function may name a public class without importing it, so that it loads sooner.
    public = {name: getattr(lb, name) for name in lb.__all__}
    for exported in public.values():
        if inspect.isclass(exported):
            waiting.append(exported)
        else:
            hints = typing.get_type_hints(exported, localns=public)
            waiting.extend(classes_in(hints.get("return")))
    classes = {}
    while waiting:
        cls = waiting.pop()
        if cls.__name__ in classes:
            continue
        classes[cls.__name__] = cls
        if dataclasses.is_dataclass(cls):
            for name, annotation in typing.get_type_hints(cls).items():
                if not name.startswith("_"):
                    waiting.extend(classes_in(annotation))
    return dict(sorted(classes.items()))


def describe_commands():
    """Each command's flags and arguments, taken from the application that `main` runs."""
    applications = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(typer.Typer, "__call__", lambda app, **_: applications.append(app))
        cli.main()
    commands = {}
    for name, command in typer.main.get_command(applications[0]).commands.items():
        commands[name] = {}
        arguments = [each for each in command.params if each.param_type_name == "argument"]
        for parameter in command.params:
            spellings = parameter.opts
            if parameter in arguments:
                spellings = [f"argument {arguments.index(parameter) + 1}"]
            for spelling in spellings:
                required = parameter.required
                commands[name][spelling] = "required" if required else str(parameter.default)
    return commands


def describe_header(name):
    text = (Path(lb.__file__).parent / "firmware" / "include" / name).read_text()
    return sorted(set(re.findall(r"\b(?:lb|LB)_\w+", text)))


def describe_surface():
    exported = {name: getattr(lb, name) for name in lb.__all__}
    return {
        "names": sorted(exported),
        "functions": {
            name: describe_parameters(value)
            for name, value in exported.items()
            if not inspect.isclass(value)
        },
        "classes": {name: describe_class(cls) for name, cls in public_classes().items()},
        "commands": describe_commands(),
        "headers": {name: describe_header(name) for name in HEADERS},
    }


if __name__ == "__main__":
    print(json.dumps(describe_surface(), indent=1))
