"""Holding functions to their annotated shapes while the tests run.

jaxtyping's own import hook cannot: networks import it only under `TYPE_CHECKING`, so that they run
on a bare accelerator host. Functions are therefore wrapped after their modules have been imported.
"""

import ast
import functools
import importlib
import inspect
import operator
import pkgutil
import sys
import types
import typing
from typing import Any

from beartype import beartype
from jaxtyping import AbstractArray, Array, Shaped, jaxtyped


def check_in(*packages):
    modules = [module for package in packages for module in _modules(package)]
    # Other modules' blocks import from the interface's.
    for module in sorted(modules, key=lambda module: not module.__name__.endswith(".interface")):
        _run_type_checking_blocks(module)
    wrapped = {}
    for module in modules:
        classes = [each for each in vars(module).values() if inspect.isclass(each)]
        for owner in [module, *(each for each in classes if each.__module__ == module.__name__)]:
            for name, function in list(vars(owner).items()):
                if inspect.isfunction(function) and function.__module__ == module.__name__:
                    wrapped[function] = _checked(function)
                    setattr(owner, name, wrapped[function])
    for name, module in list(sys.modules.items()):  # those that imported a function by name
        for key, value in list(vars(module).items()) if name.startswith("savipp") else ():
            if inspect.isfunction(value) and value in wrapped:
                setattr(module, key, wrapped[value])


def _modules(package):
    root = importlib.import_module(package)
    inner = pkgutil.walk_packages(getattr(root, "__path__", []), f"{package}.")
    return [root, *(importlib.import_module(each.name) for each in inner)]


def _run_type_checking_blocks(module):
    for statement in ast.parse(inspect.getsource(module)).body:
        if isinstance(statement, ast.If) and ast.unparse(statement.test) == "TYPE_CHECKING":
            exec(compile(ast.Module(statement.body, []), module.__file__, "exec"), vars(module))


def _shapes_of(hint):
    """The hint with only its shapes left, or Any. NumPy's arrays and JAX's stand for each other."""
    if inspect.isclass(hint) and issubclass(hint, AbstractArray):
        return Shaped[Any, hint.dim_str]
    origin, parts = typing.get_origin(hint), typing.get_args(hint)
    if origin not in (tuple, list, dict, typing.Union, types.UnionType):
        return Any
    inner = tuple(part if part in (..., type(None)) else _shapes_of(part) for part in parts)
    if all(part in (Any, ..., type(None)) for part in inner):
        return Any
    return origin[inner] if origin in (tuple, list, dict) else functools.reduce(operator.or_, inner)


def _checked(function):
    """Types are mypy's to check."""
    if hasattr(function, "__wrapped__"):
        return function
    hints = typing.get_type_hints(function, localns={"Array": Array})  # `Weights` names it
    shaped = {name: _shapes_of(hint) for name, hint in hints.items()}
    if all(hint is Any for hint in shaped.values()):
        return function
    function.__annotations__ = shaped
    return jaxtyped(typechecker=beartype)(function)
