"""SIMD vectors of float64 for Numba, with arithmetic, comparisons, loads and stores.

LLVM does not vectorise loops of ten classes, or loops that take a logarithm, by itself. These
values compile to the vector instructions of whichever processor runs them. A lane is one element.
There is no unary minus: write `0 - x`.

An intrinsic is called without its first argument. Its body runs at compile time, on the types of
the arguments, and returns a signature and `lower`, the function that emits the LLVM code.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

#: Lanes in a vector, and in a wide one: several registers, whose operations the CPU can overlap.
WIDTH = 8
WIDE = 32

type Lanes = Any

_DOUBLE, _BIT, _INT32, _INT64 = ir.DoubleType(), ir.IntType(1), ir.IntType(32), ir.IntType(64)
_UNALIGNED = _INT32(1)


class _Vector(types.Type):
    def __init__(self, width: int, is_mask: bool = False) -> None:
        self.width, self.is_mask = width, is_mask
        super().__init__(f"{'Mask' if is_mask else 'Lanes'}{width}")


class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _Vector) -> None:
        element = _BIT if vector.is_mask else _DOUBLE
        super().__init__(manager, vector, ir.VectorType(element, vector.width))


register_model(_Vector)(_VectorModel)


def _intrinsic(definition: Callable[..., Any]) -> Callable[..., Any]:
    """Numba's `intrinsic`, with a type for mypy."""
    compiled: Callable[..., Any] = intrinsic(definition)
    return compiled


def _broadcast(builder: ir.IRBuilder, value: ir.Value, width: int) -> ir.Value:
    empty = ir.Constant(ir.VectorType(value.type, width), ir.Undefined)
    first = builder.insert_element(empty, value, _INT32(0))
    return builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(_INT32, width), None))


def _operands(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> list[ir.Value]:
    """The arguments as vectors: a number fills every lane."""
    width = signature.return_type.width
    return [
        value
        if isinstance(kind, _Vector)
        else _broadcast(builder, context.cast(builder, value, kind, types.float64), width)
        for kind, value in zip(signature.args, args, strict=True)
    ]


def _call_llvm(
    builder: ir.IRBuilder, name: str, returns: ir.Type, *args: ir.Value, flags: tuple[str, ...] = ()
) -> ir.Value:
    kind = ir.FunctionType(returns, [arg.type for arg in args])
    function = cgutils.get_or_insert_function(builder.module, kind, name)
    return builder.call(function, args, fastmath=flags)


def _define_operator(
    function: Callable[..., Any], emit: Callable[..., Any], gives_mask: bool
) -> None:
    def typer(left: Any, right: Any) -> Any:
        vectors = [kind for kind in (left, right) if isinstance(kind, _Vector)]
        return _Vector(vectors[0].width, gives_mask) if vectors else None

    def lower(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
        return emit(builder, *_operands(context, builder, signature, args))

    type_callable(function)(lambda context: typer)
    for kinds in (_Vector, _Vector), (_Vector, types.Number), (types.Number, _Vector):
        lower_builtin(function, *kinds)(lower)


def _define_operators() -> None:
    arithmetic = {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}
    for name, instruction in arithmetic.items():

        def calculate(builder: ir.IRBuilder, a: Any, b: Any, instruction: str = instruction) -> Any:
            return getattr(builder, instruction)(a, b, flags=["contract"])

        _define_operator(getattr(operator, name), calculate, gives_mask=False)
        _define_operator(getattr(operator, f"i{name}"), calculate, gives_mask=False)
    for name, symbol in {"lt": "<", "le": "<=", "eq": "==", "gt": ">", "ge": ">="}.items():

        def compare(builder: ir.IRBuilder, a: Any, b: Any, symbol: str = symbol) -> Any:
            return builder.fcmp_ordered(symbol, a, b)

        _define_operator(getattr(operator, name), compare, gives_mask=True)


_define_operators()


def _make_full(width: int) -> Callable[..., Any]:
    def fill(typer: Any, value: Any) -> Any:
        def lower(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
            return _operands(context, builder, signature, args)[0]

        return _Vector(width)(value), lower

    return _intrinsic(fill)


#: `full(number)`: the number in every lane.
full, full_wide = _make_full(WIDTH), _make_full(WIDE)


@_intrinsic
def where(typer: Any, mask: _Vector, chosen: Any, otherwise: Any) -> Any:
    """Lane by lane, `chosen if mask else otherwise`."""

    def lower(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
        return builder.select(*_operands(context, builder, signature, args))

    return _Vector(mask.width)(mask, chosen, otherwise), lower


@_intrinsic
def every(typer: Any, mask: _Vector) -> Any:
    """Whether the comparison held in every lane."""

    def lower(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
        bits = ir.IntType(mask.width)
        return builder.icmp_unsigned("==", builder.bitcast(args[0], bits), bits(-1))

    return types.boolean(mask), lower


@_intrinsic
def bitmask(typer: Any, mask: _Vector) -> Any:
    """The comparison as a whole number, with one bit for each lane."""

    def lower(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
        return builder.zext(builder.bitcast(args[0], ir.IntType(mask.width)), _INT64)

    return types.uint64(mask), lower


@_intrinsic
def count(typer: Any, mask: _Vector) -> Any:
    """In how many lanes the comparison held."""

    def lower(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
        return builder.ctpop(builder.zext(builder.bitcast(args[0], ir.IntType(mask.width)), _INT64))

    return types.uint64(mask), lower


@_intrinsic
def total(typer: Any, lanes: _Vector) -> Any:
    """The sum of the lanes."""

    def lower(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
        name = f"llvm.vector.reduce.fadd.v{lanes.width}f64"
        return _call_llvm(builder, name, _DOUBLE, _DOUBLE(-0.0), args[0], flags=("reassoc",))

    return types.float64(lanes), lower


@_intrinsic
def interleave(typer: Any, first: _Vector, second: _Vector) -> Any:
    """The lanes of both in turn, as two vectors."""

    def lower(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
        width = first.width
        lanes = [lane + source * width for lane in range(width) for source in range(2)]
        halves = (
            ir.Constant(ir.VectorType(_INT32, width), h) for h in (lanes[:width], lanes[width:])
        )
        vectors = [builder.shuffle_vector(args[0], args[1], half) for half in halves]
        return context.make_tuple(builder, signature.return_type, vectors)

    return types.UniTuple(first, 2)(first, second), lower


@_intrinsic
def floor_log2(typer: Any, lanes: _Vector) -> Any:
    """floor(log2(x)), for positive normal numbers."""

    def lower(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
        bits = builder.bitcast(args[0], ir.VectorType(_INT64, lanes.width))
        shifted = builder.lshr(bits, bits.type(52))
        biased = builder.trunc(shifted, ir.VectorType(_INT32, lanes.width))
        return builder.sitofp(builder.sub(biased, biased.type(1023)), args[0].type)

    return lanes(lanes), lower


@_intrinsic
def power_of_two(typer: Any, lanes: _Vector) -> Any:
    """2 ** n, for whole n from -1022 to 1023."""

    def lower(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
        # Adding 2**52 leaves the whole number in the lowest bits.
        shifted = builder.fadd(args[0], args[0].type(2.0**52 + 1023))
        bits = builder.bitcast(shifted, ir.VectorType(_INT64, lanes.width))
        return builder.bitcast(builder.shl(bits, bits.type(52)), args[0].type)

    return lanes(lanes), lower


def _locate(
    context: Any, builder: ir.IRBuilder, signature: Any, args: Any, width: int, check: bool = True
) -> tuple[ir.Value, ir.VectorType, ir.Value, ir.Value]:
    """The vector at `array[index]`: its address, its type, if it fits the row, which lanes do."""
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, args[0])
    index = [
        context.cast(builder, value, kind, types.intp)
        for kind, value in zip(index_type, cgutils.unpack_tuple(builder, args[1]), strict=True)
    ]
    address = cgutils.get_item_pointer(
        context, builder, array_type, array, index, boundscheck=check and context.enable_boundscheck
    )
    vector = ir.VectorType(context.get_data_type(array_type.dtype), width)
    remaining = builder.sub(cgutils.unpack_tuple(builder, array.shape)[-1], index[-1])
    lanes = ir.Constant(ir.VectorType(remaining.type, width), list(range(width)))
    return (
        builder.bitcast(address, vector.as_pointer()),
        vector,
        builder.icmp_signed(">=", remaining, remaining.type(width)),
        builder.icmp_signed("<", lanes, _broadcast(builder, remaining, width)),
    )


def _as_doubles(builder: ir.IRBuilder, values: ir.Value, dtype: Any) -> ir.Value:
    doubles = ir.VectorType(_DOUBLE, values.type.count)
    if isinstance(dtype, types.Float):
        return values if values.type == doubles else builder.fpext(values, doubles)
    if dtype != types.int64:
        return (builder.sitofp if dtype.signed else builder.uitofp)(values, doubles)
    # Before AVX-512, a CPU converts int64 one lane at a time. So each half becomes the low bits
    # of a power of two, which is then subtracted. Adding 2**63 makes the upper half unsigned.
    bits = values.type
    upper = builder.lshr(builder.xor(values, bits(-(2**63))), bits(32))
    lower = builder.and_(values, bits(2**32 - 1))
    high, low = (
        builder.bitcast(builder.or_(half, builder.bitcast(doubles(power), bits)), doubles)
        for half, power in [(upper, 2.0**84), (lower, 2.0**52)]
    )
    return builder.fadd(builder.fsub(high, doubles(2.0**84 + 2.0**63 + 2.0**52)), low)


def _make_load(width: int) -> Callable[..., Any]:
    def load(typer: Any, array: types.Array, index: Any) -> Any:
        is_float = isinstance(array.dtype, types.Float)

        def lower(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
            address, vector, fits, inside = _locate(context, builder, signature, args, width)
            name = f"llvm.masked.load.v{width}{'f' if is_float else 'i'}{array.dtype.bitwidth}.p0"
            slot = cgutils.alloca_once(builder, vector)
            with builder.if_else(fits) as (whole, partial):
                with whole:
                    builder.store(builder.load(address, align=1), slot)
                with partial:
                    zeros = vector(None)
                    masked = _call_llvm(builder, name, vector, address, _UNALIGNED, inside, zeros)
                    builder.store(masked, slot)
            return _as_doubles(builder, builder.load(slot), array.dtype)

        return (_Vector(width)(array, index), lower) if array.layout == "C" else None

    return _intrinsic(load)


#: `load(array, (row, start))`: the next values of a row, with zeros past its end.
load, load_wide = _make_load(WIDTH), _make_load(WIDE)


@_intrinsic
def store(typer: Any, array: types.Array, index: Any, lanes: _Vector) -> Any:
    """Write the lanes to a row of float64 or int32 from `index` on, stopping at the row's end."""
    is_float = array.dtype == types.float64

    def lower(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
        address, vector, fits, inside = _locate(context, builder, signature, args, lanes.width)
        values = args[2] if is_float else builder.fptosi(args[2], vector)
        with builder.if_else(fits) as (whole, partial):
            with whole:
                builder.store(values, address, align=1)
            with partial:
                name = f"llvm.masked.store.v{lanes.width}{'f64' if is_float else 'i32'}.p0"
                _call_llvm(builder, name, ir.VoidType(), values, address, _UNALIGNED, inside)
        return context.get_dummy_value()

    if array.layout == "C" and array.dtype in (types.float64, types.int32) and array.mutable:
        return types.void(array, index, lanes), lower
    return None


@_intrinsic
def prefetch(typer: Any, array: types.Array, index: Any) -> Any:
    """Start bringing `array[index]` into the cache. It reads nothing, so any index is safe."""

    def lower(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
        address = _locate(context, builder, signature, args, WIDTH, check=False)[0]
        address = builder.bitcast(address, ir.IntType(8).as_pointer())
        read, all_caches, data = _INT32(0), _INT32(3), _INT32(1)
        _call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), address, read, all_caches, data)
        return context.get_dummy_value()

    return types.void(array, index), lower
