"""The vocabulary of `lanes` as SIMD instructions for Numba.

Explicit vectors keep a pack in registers across inner loops over labels, which no automatic vectoriser does.
LLVM splits them to fit the processor.
"""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, lower_cast, models, register_model, type_callable

from napari_scribbleseg.solver.kernels.lanes import ROW, Pack, floor, maximum, where

_INT = ir.IntType(32)
_FLOATS = ir.VectorType(ir.FloatType(), ROW)
_INTS = ir.VectorType(_INT, ROW)
_BITS = ir.VectorType(ir.IntType(1), ROW)
_COLUMNS = ir.Constant(_INTS, list(range(ROW)))


class PackType(types.Type):
    """Sixteen float32. A variable that is sometimes a number and sometimes a pack is a pack."""

    def unify(self, _context: Any, other: Any) -> Any:
        """Absorb numbers."""
        return self if isinstance(other, types.Number) else None


class MaskType(types.Type):
    """Sixteen truth values."""

    def unify(self, _context: Any, other: Any) -> Any:
        """Absorb truth values."""
        return self if isinstance(other, types.Boolean) else None


PACK, MASK = PackType("pack"), MaskType("mask")
register_model(PackType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))
register_model(MaskType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _BITS))


def _shuffle(builder: Any, first: Any, second: Any, columns: Sequence[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(_INTS, list(columns)))


def _spread(builder: Any, value: Any) -> Any:
    single = builder.insert_element(ir.Constant(ir.VectorType(value.type, ROW), None), value, _INT(0))
    return _shuffle(builder, single, single, [0] * ROW)


@lower_cast(types.Number, PackType)
def _number_to_pack(context: Any, builder: Any, kind: Any, _pack: Any, value: Any) -> Any:
    return _spread(builder, context.cast(builder, value, kind, types.float32))


@lower_cast(types.Boolean, MaskType)
def _truth_to_mask(_context: Any, builder: Any, _kind: Any, _mask: Any, value: Any) -> Any:
    return _spread(builder, value)


def _call(builder: Any, name: str, returns: Any, *arguments: Any, **flags: Any) -> Any:
    signature = ir.FunctionType(returns, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}"), arguments, **flags)


def _define_operator(function: Any, operand: Any, returns: Any, emit: Callable[..., Any]) -> None:
    def typer(first: Any, second: Any) -> Any:
        return returns if operand in (first, second) else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(
            builder, *(context.cast(builder, v, k, operand) for v, k in zip(values, signature.args, strict=True))
        )

    type_callable(function)(lambda _context: typer)
    single = types.Number if operand == PACK else types.Boolean
    for kinds in (operand, operand), (operand, single), (single, operand):
        lower_builtin(function, *kinds)(lower)


def _define_operators() -> None:
    for name, code in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
        for function in getattr(operator, name), getattr(operator, f"i{name}"):
            _define_operator(
                function, PACK, PACK, lambda b, x, y, code=code: getattr(b, code)(x, y, flags=["contract"])
            )
    for name, sign in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
        _define_operator(getattr(operator, name), PACK, MASK, lambda b, x, y, sign=sign: b.fcmp_ordered(sign, x, y))
    _define_operator(operator.ne, PACK, MASK, lambda b, x, y: b.fcmp_unordered("!=", x, y))
    _define_operator(operator.and_, MASK, MASK, ir.IRBuilder.and_)
    _define_operator(operator.or_, MASK, MASK, ir.IRBuilder.or_)
    type_callable(operator.neg)(lambda _context: lambda value: PACK if value == PACK else None)
    lower_builtin(operator.neg, PACK)(lambda _context, builder, _signature, values: builder.fneg(values[0]))


_define_operators()

VOCABULARY: dict[str, Any] = {"LANES": 1, "STRIDE": ROW}
_ARRAY, _INDEX = None, types.int64


def _instruction(returns: Any, *takes: Any) -> Callable[[Callable[..., Any]], Any]:
    """Make ``emit(builder, *values)`` callable from compiled code, with arguments cast to `takes`."""

    def define(emit: Callable[..., Any]) -> Any:
        def lower(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
            given = zip(cgutils.unpack_tuple(builder, packed[0]), signature.args[0], takes, strict=True)
            result = emit(
                builder, *(context.cast(builder, value, kind, wanted or kind) for value, kind, wanted in given)
            )
            return context.get_dummy_value() if returns == types.none else result

        def typer(_context: Any, *kinds: Any) -> Any:
            return returns(types.StarArgTuple.from_types(kinds)), lower

        compiled = intrinsic(typer)
        if not emit.__name__.startswith("_emit"):
            VOCABULARY[emit.__name__.removeprefix("_")] = compiled
        return compiled

    return define


def _address(builder: Any, array: Any, index: Any) -> Any:
    return builder.bitcast(builder.gep(array, [index]), ir.VectorType(array.type.pointee, ROW).as_pointer())


def _read(builder: Any, array: Any, index: Any) -> Any:
    return builder.load(_address(builder, array, index), align=1)


def _converted(builder: Any, values: Any, element: Any) -> Any:
    wanted = ir.VectorType(element, ROW)
    if values.type == wanted:
        return values
    if isinstance(element, ir.IntType):
        return builder.fptoui(values, wanted)
    if isinstance(values.type.element, ir.IntType):
        return (builder.sitofp if values.type.element.width == 64 else builder.uitofp)(values, wanted)
    return (builder.fptrunc if wanted == _FLOATS else builder.fpext)(values, wanted)


def _first(builder: Any, count: Any) -> Any:
    """The mask of the first `count` columns."""
    clipped = _call(builder, "smin.i64", count.type, count, count.type(ROW))
    return builder.icmp_signed("<", _COLUMNS, _spread(builder, builder.trunc(clipped, _INT)))


@_instruction(PACK, _ARRAY, _INDEX)
def _load(builder: Any, array: Any, index: Any) -> Any:
    return _converted(builder, _read(builder, array, index), _FLOATS.element)


@_instruction(types.none, _ARRAY, _INDEX, PACK)
def _store(builder: Any, array: Any, index: Any, values: Any) -> None:
    builder.store(_converted(builder, values, array.type.pointee), _address(builder, array, index), align=1)


def _read_masked(builder: Any, array: Any, index: Any, mask: Any) -> Any:
    address = _address(builder, array, index)
    kind = address.type.pointee
    name = f"masked.load.v{ROW}{kind.element.intrinsic_name}.p0"
    return _converted(
        builder, _call(builder, name, kind, address, _INT(1), mask, ir.Constant(kind, None)), _FLOATS.element
    )


@_instruction(PACK, _ARRAY, _INDEX, _INDEX)
def _load_some(builder: Any, array: Any, index: Any, count: Any) -> Any:
    return _read_masked(builder, array, index, _first(builder, count))


@_instruction(PACK, _ARRAY, _INDEX, _INDEX, _INDEX)
def _load_between(builder: Any, array: Any, index: Any, first: Any, end: Any) -> Any:
    return _read_masked(builder, array, index, builder.and_(_first(builder, end), builder.not_(_first(builder, first))))


@_instruction(types.none, _ARRAY, _INDEX, _INDEX, PACK)
def _store_some(builder: Any, array: Any, index: Any, count: Any, values: Any) -> None:
    values = _converted(builder, values, array.type.pointee)
    name = f"masked.store.v{ROW}{array.type.pointee.intrinsic_name}.p0"
    _call(builder, name, ir.VoidType(), values, _address(builder, array, index), _INT(1), _first(builder, count))


@_instruction(MASK, _ARRAY, _INDEX, types.uint8)
def _load_bit(builder: Any, array: Any, index: Any, bit: Any) -> Any:
    kept = builder.and_(_read(builder, array, index), _spread(builder, bit))
    return builder.icmp_unsigned("!=", kept, ir.Constant(kept.type, None))


@_instruction(PACK, _ARRAY, _INDEX, _INDEX)
def _load_next(builder: Any, array: Any, index: Any, next_row: Any) -> Any:
    return _shuffle(builder, _read(builder, array, index), _read(builder, array, next_row), range(1, ROW + 1))


@_instruction(PACK, _ARRAY, _INDEX, _INDEX)
def _load_previous(builder: Any, array: Any, index: Any, previous_row: Any) -> Any:
    rows = _read(builder, array, previous_row), _read(builder, array, index)
    return _shuffle(builder, *rows, range(ROW - 1, 2 * ROW - 1))


@_instruction(PACK, _ARRAY, _INDEX, _INDEX)
def _load_doubled(builder: Any, array: Any, start: Any, _column: Any) -> Any:
    half = ir.VectorType(_FLOATS.element, ROW // 2)
    values = builder.load(builder.bitcast(builder.gep(array, [start]), half.as_pointer()), align=1)
    return _shuffle(builder, values, values, [column // 2 for column in range(ROW)])


@_instruction(PACK, _ARRAY, _INDEX, _INDEX, _INDEX)
def _load_pair_sums(builder: Any, array: Any, first_row: Any, second_row: Any, _column: Any) -> Any:
    rows = _read(builder, array, first_row), _read(builder, array, second_row)
    return builder.fadd(*(_shuffle(builder, *rows, range(parity, 2 * ROW, 2)) for parity in (0, 1)))


@_instruction(PACK, PACK)
def _counting(builder: Any, start: Any) -> Any:
    return builder.fadd(start, builder.sitofp(_COLUMNS, _FLOATS))


@_instruction(PACK, MASK, PACK, PACK)
def _where(builder: Any, mask: Any, chosen: Any, other: Any) -> Any:
    return builder.select(mask, chosen, other)


@_instruction(types.boolean, MASK)
def _anywhere(builder: Any, mask: Any) -> Any:
    return _call(builder, f"vector.reduce.or.v{ROW}i1", _BITS.element, mask)


@_instruction(types.none, _ARRAY, _INDEX, PACK)
def _accumulate(builder: Any, sums: Any, index: Any, values: Any) -> None:
    address, double = builder.gep(sums, [index]), ir.DoubleType()
    terms = builder.load(address), _converted(builder, values, double)
    builder.store(_call(builder, f"vector.reduce.fadd.v{ROW}f64", double, *terms, fastmath=["reassoc"]), address)


@_instruction(PACK, PACK, PACK)
def _minimum(builder: Any, first: Any, second: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", first, second), first, second)


@_instruction(PACK, PACK, PACK)
def _maximum(builder: Any, first: Any, second: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", first, second), first, second)


@_instruction(PACK, PACK)
def _floor(builder: Any, values: Any) -> Any:
    return _call(builder, f"floor.v{ROW}f32", _FLOATS, values)


@_instruction(PACK, PACK)
def _sqrt(builder: Any, values: Any) -> Any:
    return _call(builder, f"sqrt.v{ROW}f32", _FLOATS, values)


_EXPONENT_SHIFT, _EXPONENT_BIAS = ir.Constant(_INTS, 23), ir.Constant(_INTS, 127)


@_instruction(PACK, PACK)
def _emit_power_of_two(builder: Any, exponents: Any) -> Any:
    biased = builder.add(builder.fptosi(exponents, _INTS), _EXPONENT_BIAS)
    return builder.bitcast(builder.shl(biased, _EXPONENT_SHIFT), _FLOATS)


@_instruction(PACK, PACK)
def _emit_exponent(builder: Any, values: Any) -> Any:
    biased = builder.lshr(builder.bitcast(values, _INTS), _EXPONENT_SHIFT)
    return builder.sitofp(builder.sub(biased, _EXPONENT_BIAS), _FLOATS)


_LN2, _SQRT2 = math.log(2), math.sqrt(2)


def _exp(values: Pack) -> Pack:
    """A power of two times a Taylor series of the rest."""
    clipped = maximum(values, -86.0)
    exponent = floor(clipped * (1 / _LN2) + 0.5)
    x = clipped - exponent * _LN2
    series = 1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120 + x * (1 / 720))))))
    return where(clipped > -86.0, series * _emit_power_of_two(exponent), 0.0)


def _log(values: Pack) -> Pack:
    """The binary exponent plus the series of artanh for the rest."""
    exponent = _emit_exponent(values * _SQRT2)
    rest = values * _emit_power_of_two(-exponent)
    x = (rest - 1) / (rest + 1)
    square = x * x
    return exponent * _LN2 + x * (2 + square * (2 / 3 + square * (2 / 5 + square * (2 / 7))))


VOCABULARY.update(exp=_exp, log=_log)
