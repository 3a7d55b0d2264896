"""A traced program's operations and memory, counted without compiling it.

XLA's own count takes the body of a loop once, and its memory is known only on the device itself.
"""

import math
from collections.abc import Iterator
from typing import Any

from jax.extend import core

_PRODUCTS = ("dot_general", "conv_general_dilated")
# XLA fuses other operations into those that use their results, which then need no memory.
_STORED = (*_PRODUCTS, "scan", "while", "cond", "reduce", "arg", "sort", "scatter", "concatenate")


def operations(program: core.Jaxpr) -> int:
    """Counts the multiplications and additions of the matrix products and convolutions."""
    total = 0
    for equation in program.eqns:
        if equation.primitive.name in _PRODUCTS:
            total += _of_product(equation)
        total += equation.params.get("length", 1) * sum(map(operations, _inner(equation)))
    return total


def temporary_bytes(program: core.Jaxpr) -> int:
    """Returns the most that the stored intermediate arrays take at one time."""
    equations = list(_inlined(program, {}))
    needs: dict[Any, set[Any]] = {}  # the stored arrays that a value is, or is computed from
    last_use: dict[Any, int] = {}
    for number, (equation, inputs, results) in enumerate(equations):
        used = set().union(*(needs.get(value, ()) for value in inputs))
        last_use |= dict.fromkeys(used, number)
        is_stored = equation.primitive.name.startswith(_STORED)
        needs |= {value: {value} if is_stored else used for value in results}
    live, peak = 0, 0
    freed = [0] * len(equations)
    for number, (equation, _, results) in enumerate(equations):
        for value, result in zip(results, equation.outvars, strict=True):
            if value in last_use:
                live += bytes_of(result.aval)
                freed[last_use[value]] += bytes_of(result.aval)
        peak = max(peak, live + max(map(temporary_bytes, _inner(equation)), default=0))
        live -= freed[number]
    return peak


def _inlined(program: core.Jaxpr, names: dict[Any, Any]) -> Iterator[tuple[Any, list, list]]:
    """Yields each equation with its inputs and results, and those of a call in the call's place."""

    def named(variables: list[Any], within: dict[Any, Any]) -> list[Any]:
        return [within.get(v) if isinstance(v, core.Var) else None for v in variables]

    for equation in program.eqns:
        inputs, inner = named(equation.invars, names), _inner(equation)
        if len(inner) == 1 and not equation.primitive.name.startswith(_STORED):
            own = dict(zip(inner[0].invars[::-1], inputs[::-1], strict=False))
            yield from _inlined(inner[0], own)
            results = named(inner[0].outvars, own)
        else:
            results = [object() for _ in equation.outvars]
            yield equation, inputs, results
        names |= zip(equation.outvars, results, strict=False)


def _inner(equation: core.JaxprEqn) -> list[core.Jaxpr]:
    """Returns the programs that it calls. Of a choice by platform, the last is an accelerator's."""
    inner = list(core.jaxprs_in_params(equation.params))
    return inner[-1:] if equation.primitive.name == "cond" else inner


def _of_product(equation: Any) -> int:
    first, second = (value.aval.shape for value in equation.invars)
    axes, results = equation.params["dimension_numbers"], equation.outvars[0].aval.size
    if equation.primitive.name == "dot_general":
        return 2 * results * math.prod(first[axis] for axis in axes[0][0])
    terms = math.prod(second) // second[axes.rhs_spec[0]]
    # The zeros between the pixels of a transposed convolution are no work.
    return 2 * results * terms // math.prod(equation.params["lhs_dilation"])


def bytes_of(array: Any) -> int:
    return int(array.size * array.dtype.itemsize)
