"""A CUDA device for machines that have none.

Triton's interpreter runs the real kernels. Two things that it does not check are added here: that
host and device memory never mix, and that tensor cores keep only 11 bits of an operand.
"""

import contextlib

import numpy as np
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves
from triton.runtime import interpreter

Tensor = torch.Tensor
DEVICE = torch.device("cuda", 0)
READS = {Tensor.cpu, Tensor.item, Tensor.tolist, Tensor.__bool__, Tensor.__float__, Tensor.__int__}
MAY_MIX = {Tensor.copy_, Tensor.__getitem__, Tensor.__setitem__}


def tensors_in(*things):
    return [leaf for leaf in tree_leaves(things) if isinstance(leaf, Tensor)]


def is_there(tensor):
    return hasattr(tensor.untyped_storage(), "on_gpu")


def put_there(result):
    for tensor in tensors_in(result):
        tensor.untyped_storage().on_gpu = True
    return result


class Memory(TorchFunctionMode):
    """Tensors on the device are CPU tensors with a mark on their storage."""

    def __init__(self):
        super().__init__()
        self.downloaded = 0  # bytes
        self.reads = self.uploads = 0

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        given = tensors_in(args, kwargs)
        there = any(map(is_there, given))
        answers = {Tensor.device: DEVICE, Tensor.is_cuda: True, Tensor.is_cpu: False}
        for attribute, answer in answers.items():
            if there and func == attribute.__get__:
                return answer
        if there and func in (Tensor.numpy, Tensor.__array__):
            raise TypeError("can't convert cuda:0 device type tensor to numpy")

        self.reads += there and func in READS
        if func is Tensor.cpu:
            func, args = Tensor.to, (*args, "cpu")
        if func is Tensor.to and len(args) > 1 and isinstance(args[1], (str, torch.device)):
            kwargs |= dict(zip(("device", "dtype"), args[1:], strict=False))
            args = args[:1]
        if kwargs.get("device") is not None:
            wanted = torch.device(kwargs["device"]).type == "cuda"
            result = func(*args, **kwargs | {"device": "cpu"})
            self.downloaded += result.nbytes * (there and not wanted)
            self.uploads += wanted and not there and func in (torch.tensor, Tensor.to)
            result = result if wanted == there else result.clone()
            return put_there(result) if wanted else result

        if there and func not in MAY_MIX and any(t.ndim and not is_there(t) for t in given):
            raise RuntimeError(f"{func} got tensors on two devices")
        result = func(*args, **kwargs)
        return put_there(result) if there and func not in (Tensor.copy_,) else result


def tensor_core_dot(self, a, b, total, precision, _):
    x, y = a.data, b.data
    if x.dtype == np.float16:
        x, y = x.astype(np.float32), y.astype(np.float32)
    elif precision.name == "TF32":
        x, y = ((z.view(np.int32) & -(2**13)).view(np.float32) for z in (x, y))
    return interpreter.TensorHandle(x @ y + total.data, total.dtype.scalar)


@contextlib.contextmanager
def installed(monkeypatch, capability=(9, 0)):
    launch = interpreter.GridExecutor.__call__

    def checked_launch(self, *args, **kwargs):
        with torch._C.DisableTorchFunction():
            assert all(map(is_there, tensors_in(args, kwargs))), "a kernel got host memory"
            launch(self, *args, **kwargs)

    # Before Triton 3.7 the interpreter takes int() of an array of one, which NumPy 2.4 refuses.
    def patch_tensor(tensor, *scope, original=interpreter._patch_lang_tensor):
        original(tensor, *scope)
        tensor.__index__ = lambda self: int(self.handle.data.item())

    monkeypatch.setattr(interpreter, "_patch_lang_tensor", patch_tensor)
    monkeypatch.setattr(interpreter.GridExecutor, "__call__", checked_launch)
    monkeypatch.setattr(interpreter.InterpreterBuilder, "create_dot", tensor_core_dot)
    answers = {
        "is_available": True,
        "get_device_capability": capability,
        "device": contextlib.nullcontext(),
        "synchronize": None,
        "mem_get_info": (2**33, 2**33),
        "memory_reserved": 0,
        "memory_allocated": 0,
    }
    for name, answer in answers.items():
        monkeypatch.setattr(torch.cuda, name, lambda *_, answer=answer: answer)
    monkeypatch.setattr(torch.cuda, "_lazy_init", lambda: None)
    with Memory() as memory:
        yield memory
