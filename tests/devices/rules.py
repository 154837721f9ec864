"""What CUDA refuses and the CPU allows."""

import torch

aten = torch.ops.aten

_INDEXING = {"index", "index_put", "index_put_", "_index_put_impl_", "_unsafe_index", "_unsafe_index_put"}
# Besides the elementwise operators, these take a number that is a tensor on the host.
_TAKE_NUMBERS = {"fill_", "masked_fill", "masked_fill_", "where", "index_fill_", "lt_", "gt_", "ge_", "le_"}
_PRODUCTS = {"mm", "addmm", "addmm_", "bmm", "baddbmm", "mv", "addmv", "dot", "convolution"}


def tensors_in(values):
    for value in values:
        if isinstance(value, torch.Tensor):
            yield value
        elif isinstance(value, list | tuple):
            yield from tensors_in(value)


def check(operator, arguments, keywords):
    """Return the device on which the operator runs, or raise the error that CUDA would."""
    name, given = operator._opname, list(tensors_in([*arguments, *keywords.values()]))
    device = next(tensor.device for tensor in given if not tensor.is_cpu)
    if name in ("copy_", "_to_copy"):
        return arguments[0].device if name == "copy_" else device
    excused = list(tensors_in(arguments[1])) if name in _INDEXING else []
    if name in _INDEXING or name in _TAKE_NUMBERS or torch.Tag.pointwise in operator.tags:
        excused += [tensor for tensor in given[operator._schema.is_mutable :] if not tensor.dim()]
    for tensor in given:
        if tensor.device != device and not (tensor.is_cpu and any(tensor is other for other in excused)):
            raise RuntimeError(f"Expected all tensors to be on the same device in {name}: {device}, {tensor.device}")
    if "mkldnn" in name:
        raise RuntimeError(f"{name} expects a CPU tensor")
    if keywords.get("generator") is not None:
        raise RuntimeError(f"Expected a generator of the device in {name}, but found 'cpu'")
    if name in _PRODUCTS and not given[0].is_floating_point():
        raise RuntimeError(f"{name} is not implemented for {given[0].dtype}")
    if name.startswith("_fused_adam"):
        for group in zip(*arguments[:4], strict=True):
            if len({_layout(tensor) for tensor in group}) > 1 or not _is_dense(group[0]):
                raise RuntimeError("params, grads, exp_avgs, and exp_avg_sqs must have same dtype, device, and layout")
    return device


def _layout(tensor):
    return (
        tensor.dtype,
        tensor.shape,
        *(step for step, size in zip(tensor.stride(), tensor.shape, strict=True) if size > 1),
    )


def _is_dense(tensor):
    return tensor.permute(sorted(range(tensor.dim()), key=tensor.stride, reverse=True)).is_contiguous()
