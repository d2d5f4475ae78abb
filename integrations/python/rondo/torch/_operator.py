"""Makes a pair of kernels a differentiable torch.library operator."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Generic, NamedTuple, NoReturn, TypeVar

import torch
from torch import Tensor
from torch.autograd import forward_ad

Options = TypeVar("Options", bound=NamedTuple)
# Each item is a Tensor or None, and which may be None depends on its position.
TensorList = list[Any]
TensorTuple = tuple[Any, ...]
# Shape, strides and offset.
_Place = tuple[tuple[int, ...], tuple[int, ...], int]

_PLAIN_TYPES = {Tensor, torch.nn.Parameter, type(None)}


def _can_skip_dispatcher(tensors: Sequence[Tensor | None]) -> bool:
    """Whether PyTorch's dispatcher would do nothing but call the kernel."""
    if (
        torch._C._len_torch_dispatch_stack()
        or torch._C._are_functorch_transforms_active()
        or torch.jit.is_tracing()  # type: ignore[attr-defined, no-untyped-call]
        or torch._C._autograd._profiler_enabled()
        or not _PLAIN_TYPES.issuperset(map(type, tensors))
    ):
        return False
    # Meta tensors and autograd's lazy zeros have no data, and a lazy negation is not in the data.
    present = _present(tensors)
    return all(map(Tensor.data_ptr, present)) and not any(map(Tensor.is_neg, present))


def _needs_gradient(tensors: Sequence[Tensor | None]) -> bool:
    return torch.is_grad_enabled() and any(tensor is not None and tensor.requires_grad for tensor in tensors)


class Operator(ABC, Generic[Options]):
    """Defines `rondo::<name>` and `rondo::<name>_backward`.

    Compilers, tracers and tensor subclasses see those. A plain eager call goes straight to the same kernels,
    because the dispatcher's trips through Python would cost more than a small step.
    """

    name: ClassVar[str]
    #: Arguments of the schema. The kernels get them as one list, with a last `Tensor[]` spread out.
    inputs: ClassVar[tuple[str, ...]]
    #: The names of the outputs: those that have gradients, then those that only backward reads.
    results: ClassVar[tuple[str, ...]]
    saved: ClassVar[tuple[str, ...]]
    options_type: type[Options]

    @abstractmethod
    def prepare(self, inputs: TensorList) -> TensorList:
        """The inputs in the dtypes and strides that the kernels take."""

    @abstractmethod
    def allocate(self, inputs: TensorList, options: Options, differentiable: bool) -> TensorTuple:
        """The outputs, uninitialised. Sizes may be symbolic."""

    @abstractmethod
    def forward(self, inputs: TensorList, options: Options, outputs: TensorTuple) -> None: ...

    @abstractmethod
    def backward(
        self,
        inputs: TensorList,
        options: Options,
        saved: TensorTuple,
        incoming: TensorTuple,
        gradients: TensorList,
    ) -> None:
        """Fills those of `gradients`, one per input, that are not None."""

    def __init__(self) -> None:
        self._ends_with_list = self.inputs[-1].startswith("Tensor[]")
        options = [f"{kind.__name__} {name}" for name, kind in self.options_type.__annotations__.items()]
        outputs = ", ".join("Tensor?" for _ in self.results + self.saved)
        carried = [f"Tensor {name}" for name in self.saved] + [f"Tensor? d{name}" for name in self.results]

        self.op = _define(self.name, [*self.inputs, *options, "bool differentiable"], f"({outputs})")
        torch.library.register_kernel(self.op, ("cpu", "cuda"), self._op_kernel)
        torch.library.register_fake(self.op, self._op_fake)
        torch.library.register_autograd(self.op, self._op_gradients, setup_context=self._op_remember)

        arguments = [*self.inputs, *options, "bool[] wanted", *carried]
        self.backward_op = _define(f"{self.name}_backward", arguments, "Tensor[]")
        torch.library.register_kernel(self.backward_op, ("cpu", "cuda"), self._backward_op_kernel)
        torch.library.register_fake(self.backward_op, self._backward_op_fake)
        torch.library.register_autograd(self.backward_op, self._refuse_second_derivative)

        function = type(f"Rondo{type(self).__name__}", (_EagerFunction,), {})
        # Function's own apply would first search every argument for functorch's wrappers.
        engine: Any = super(torch.autograd.Function, function)
        self._apply_eagerly: Callable[..., TensorTuple] = engine.apply

    def __call__(self, inputs: TensorList, options: Options) -> TensorTuple:
        """The outputs, of which a caller should read only the results."""
        differentiable = _needs_gradient(inputs)
        if not torch.compiler.is_compiling():
            if forward_ad._current_level >= 0:
                self._refuse_tangents(inputs)
            if _can_skip_dispatcher(inputs):
                if differentiable:
                    return self._apply_eagerly(self, options, *inputs)
                return self._compute(inputs, options, False)
        return self.op(*self._nested(inputs), *options, differentiable)  # type: ignore[no-any-return]

    def _compute(self, inputs: TensorList, options: Options, differentiable: bool) -> TensorTuple:
        inputs = self.prepare(inputs)
        outputs = self.allocate(inputs, options, differentiable)
        self.forward(inputs, options, outputs)
        return outputs

    def _compute_gradients(
        self, inputs: TensorList, options: Options, wanted: Sequence[bool], carried: TensorTuple, eager: bool
    ) -> TensorList:
        """`carried` is the saved outputs and then the results' gradients."""
        inputs = self.prepare(inputs)
        # An operator's outputs may not share memory.
        first = len(self.inputs) - 1 if eager and self._ends_with_list else len(inputs)
        gradients = _allocate_gradients(inputs[:first], wanted[:first])
        gradients += _allocate_together(inputs[first:], wanted[first:])
        self.backward(inputs, options, carried[: len(self.saved)], carried[len(self.saved) :], gradients)
        return gradients

    # Autograd, for both ways in.

    def _remember(self, ctx: Any, inputs: TensorList, options: Options, outputs: TensorTuple) -> None:
        ctx.save_for_backward(*inputs, *outputs[len(self.results) :])
        ctx.set_materialize_grads(False)
        ctx.options = options

    def _gradients(self, ctx: Any, wanted: Sequence[bool], incoming: TensorTuple) -> TensorList:
        tensors = (*ctx.saved_tensors, *incoming)
        inputs, carried = list(tensors[: len(wanted)]), tensors[len(wanted) :]
        if carried[0] is None:
            raise RuntimeError(
                f"rondo::{self.name} was traced with gradients off, so it has no backward pass"
            )
        # With create_graph, the operator's own node is what refuses a second derivative.
        if not torch.is_grad_enabled() and _can_skip_dispatcher(tensors):
            return self._compute_gradients(inputs, ctx.options, wanted, carried, eager=True)
        found = iter(self.backward_op(*self._nested(inputs), *ctx.options, wanted, *carried))
        return [next(found) if wants else None for wants in wanted]

    def _refuse_second_derivative(self, ctx: Any, *incoming: Any) -> NoReturn:
        raise NotImplementedError(
            f"rondo::{self.name} has no second derivative; rondo.torch.revert brings back torch.nn's modules"
        )

    def _refuse_tangents(self, inputs: TensorList) -> None:
        # PyTorch would drop them silently.
        if any(
            tensor is not None and forward_ad.unpack_dual(tensor).tangent is not None for tensor in inputs
        ):
            raise NotImplementedError(f"rondo::{self.name} has no forward-mode derivative")

    # Between the schemas' arguments and the kernels'.

    def _nested(self, inputs: TensorList) -> TensorList:
        last = len(self.inputs) - 1
        return [*inputs[:last], inputs[last:]] if self._ends_with_list else inputs

    def _flattened(self, arguments: Sequence[Any]) -> TensorList:
        *others, last = arguments[: len(self.inputs)]
        return [*others, *last] if self._ends_with_list else [*others, last]

    def _parse(self, arguments: Sequence[Any]) -> tuple[TensorList, Options, TensorTuple]:
        end = len(self.inputs) + len(self.options_type._fields)
        options = self.options_type._make(arguments[len(self.inputs) : end])
        return self._flattened(arguments), options, tuple(arguments[end:])

    def _op_kernel(self, *arguments: Any) -> TensorTuple:
        inputs, options, (differentiable,) = self._parse(arguments)
        return self._compute(inputs, options, differentiable)

    def _op_fake(self, *arguments: Any) -> TensorTuple:
        inputs, options, (differentiable,) = self._parse(arguments)
        # One meta tensor among real ones also leads here, and the outputs would be left unwritten.
        if len(devices := {str(tensor.device) for tensor in _present(inputs)}) > 1:
            raise RuntimeError(f"rondo::{self.name}: expected tensors on one device, got {sorted(devices)}")
        return self.allocate(inputs, options, differentiable)

    def _op_remember(self, ctx: Any, inputs: Sequence[Any], output: TensorTuple) -> None:
        tensors, options, _ = self._parse(inputs)
        self._remember(ctx, tensors, options, output)
        ctx.mark_non_differentiable(*(tensor for tensor in output[len(self.results) :] if tensor is not None))

    def _op_gradients(self, ctx: Any, *incoming: Tensor | None) -> TensorTuple:
        gradients = self._gradients(ctx, self._flattened(ctx.needs_input_grad), incoming[: len(self.results)])
        return (*self._nested(gradients), *[None] * (len(ctx.options) + 1))

    def _backward_op_kernel(self, *arguments: Any) -> list[Tensor]:
        inputs, options, (wanted, *carried) = self._parse(arguments)
        return _present(self._compute_gradients(inputs, options, wanted, tuple(carried), eager=False))

    def _backward_op_fake(self, *arguments: Any) -> list[Tensor]:
        inputs, _, (wanted, *_) = self._parse(arguments)
        return _present(_allocate_gradients(self.prepare(inputs), wanted))


class _EagerFunction(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, operator: Operator[Any], options: NamedTuple, *tensors: Tensor | None
    ) -> TensorTuple:
        inputs = list(tensors)
        outputs = operator._compute(inputs, options, True)
        operator._remember(ctx, inputs, options, outputs)
        ctx.operator = operator
        return outputs[: len(operator.results)]

    @staticmethod
    def backward(ctx: Any, *incoming: Tensor | None) -> TensorTuple:
        return (None, None, *ctx.operator._gradients(ctx, ctx.needs_input_grad[2:], incoming))


def _define(name: str, arguments: list[str], returns: str) -> Any:
    schema = f"({', '.join(arguments)}) -> {returns}"
    torch.library.define(f"rondo::{name}", schema, tags=[torch.Tag.pt2_compliant_tag])
    return getattr(torch.ops.rondo, name).default


def _allocate_gradients(inputs: TensorList, wanted: Sequence[bool]) -> TensorList:
    return [
        torch.empty_like(tensor, memory_format=torch.contiguous_format) if wants else None
        for tensor, wants in zip(inputs, wanted, strict=True)
    ]


def _allocate_together(weights: TensorList, wanted: Sequence[bool]) -> TensorList:
    """The gradients share one block, as cuDNN's do. Dozens of allocations would take longer than a small
    pass, and on the CPU so would faulting in the pages that glibc takes back from several freed ones."""
    if not any(wanted):
        return [None] * len(weights)
    size, places = _places_in_block(tuple([weight.shape for weight in weights]), tuple(wanted))
    # Nothing reads the block itself, so autograd need not record the parts as its views.
    with torch._C._AutoDispatchBelowADInplaceOrView():
        part = weights[0].new_empty(size).as_strided
        return [None if place is None else part(*place) for place in places]


@functools.lru_cache(maxsize=1024)
def _places_in_block(
    shapes: tuple[torch.Size, ...], wanted: tuple[bool, ...]
) -> tuple[int, list[_Place | None]]:
    size = 0
    places: list[_Place | None] = []
    for shape, wants in zip(shapes, wanted, strict=True):
        strides = tuple(shape[axis + 1 :].numel() for axis in range(len(shape)))
        places.append((tuple(shape), strides, size) if wants else None)
        size += shape.numel() if wants else 0
    return size, places


def _present(tensors: Sequence[Tensor | None]) -> list[Tensor]:
    return [tensor for tensor in tensors if tensor is not None]
