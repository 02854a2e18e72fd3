"""The model file: safetensors, with JSON in its header. Opening one builds only the plain records listed here."""

import dataclasses
import json
import zlib
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from confevi_core.calibration.blocks import BlockErrors
from confevi_core.calibration.calibration import Calibration
from confevi_core.calibration.intervals import Intervals
from confevi_core.calibration.quantities import Quantity
from confevi_core.calibration.quantity_errors import QuantityErrors
from confevi_core.ensemble.grid import Grid
from confevi_core.ensemble.space import Parameter, ParameterSpace
from confevi_core.errors import ConfeviError
from confevi_core.files import replacing
from confevi_core.ledger import Ledger
from confevi_core.models.atlas import Atlas, LearnedAtlas
from confevi_core.models.kernel import Kernel
from confevi_core.models.latent import Latent
from confevi_core.models.model import Model
from confevi_core.models.network import Network
from confevi_core.models.paper import PaperNetwork
from confevi_core.models.process import Process
from confevi_core.models.run_errors import RunErrors
from confevi_core.models.voxel_errors import VoxelErrors
from confevi_core.roster import Roster
from confevi_core.scaling import Scaling
from confevi_core.validation import Validation

FORMAT = 2
"""The records' names and fields are part of the format: changing one needs a new number, and a migration.

Format 1 has no `LearnedAtlas` and no `Network.kernel`, whose default gives those files their own answers.
"""

_RECORDS = {
    kind.__name__: kind
    for kinds in (
        (Model, Scaling, Process, Kernel, Latent, Network, PaperNetwork, RunErrors, VoxelErrors, Atlas),
        (Calibration, Intervals, Ledger, ParameterSpace, Parameter, Validation),
        (QuantityErrors, Quantity, BlockErrors, Roster, LearnedAtlas),
    )
    for kind in kinds
}
_NARROW = {
    "Latent": ("basis",),
    "Atlas": ("maps",),
    "LearnedAtlas": ("usual", "root"),
    "VoxelErrors": ("noise_share", "log_usual"),
}
"""Large fields that stay in two bytes a value in memory, where the file has them so."""
_DAMAGE = (SafetensorError, ValueError, KeyError, TypeError, IndexError, AttributeError, RecursionError)


def write(contents: dict[str, Any], path: str | Path, *, overwrite: bool) -> None:
    tensors: dict[str, Tensor] = {}
    text = json.dumps(_pack(contents, tensors))
    libraries = json.dumps({name: version(name) for name in ("confevi", "torch", "numpy", "xarray")})
    header = {"confevi": str(FORMAT), "contents": text, "checksum": _checksum(text, tensors), "libraries": libraries}
    with replacing(path, overwrite=overwrite) as draft:
        draft.touch()
        permissions = draft.stat().st_mode  # safetensors would make the file private, whatever the umask
        try:
            save_file(tensors, draft, header)
        except SafetensorError as error:
            raise OSError(error) from error
        draft.chmod(permissions)


def read(path: Path) -> dict[str, Any]:
    try:
        # Read and not mapped, since overwriting a mapped file in place would crash the process.
        with safe_open(path, "pt", backend="pread") as file:
            header, tensors = file.metadata(), file.get_tensors()
        if int(header["confevi"]) > FORMAT:
            raise ConfeviError(
                f"{path} has format {header['confevi']}, but this version reads up to {FORMAT}. Upgrade confevi."
            )
        if _checksum(header["contents"], tensors) != header["checksum"]:
            raise ValueError("its checksum is wrong")
        return _unpack(json.loads(header["contents"]), tensors)
    except OSError as error:
        raise ConfeviError(f"Cannot read {path}: {error}.") from error
    except _DAMAGE as error:
        raise ConfeviError(f"{path} is damaged, or is not a model file ({error}). Copy or fit it again.") from error


def moved(item: Any, device: torch.device) -> Any:
    """A record with its large arrays on a device. The small float64 parts stay on the CPU, as does the scaling."""
    if isinstance(item, Tensor):
        return item.to(device) if item.dtype in (torch.float32, torch.float16, torch.bfloat16) else item
    if isinstance(item, dict):
        return {name: moved(value, device) for name, value in item.items()}
    if type(item) in _RECORDS.values() and not isinstance(item, Scaling):
        return type(item)(**moved(_fields(item), device))
    return item


def _fields(record: Any) -> dict[str, Any]:
    return {field.name: getattr(record, field.name) for field in dataclasses.fields(record)}


def _pack(item: Any, tensors: dict[str, Tensor]) -> Any:
    """JSON for `item`, in which every object is a pair [kind, content]. Arrays go into `tensors`."""
    if isinstance(item, Tensor | np.ndarray):
        tensor = item.cpu() if isinstance(item, Tensor) else torch.from_numpy(item.copy())
        name, kept = str(len(tensors)), _narrowed(tensor).contiguous()
        shared = any(kept.untyped_storage().data_ptr() == t.untyped_storage().data_ptr() for t in tensors.values())
        tensors[name] = kept.clone() if shared else kept  # safetensors refuses two views of one array
        return ["tensor" if isinstance(item, Tensor) else "array", [name, str(tensor.dtype).removeprefix("torch.")]]
    if isinstance(item, Grid):
        return ["Grid", _pack(item.to_state(), tensors)]
    if isinstance(item, dict):
        return ["dict", {name: _pack(value, tensors) for name, value in item.items()}]
    if isinstance(item, list | tuple):
        return ["tuple" if isinstance(item, tuple) else "list", [_pack(value, tensors) for value in item]]
    if dataclasses.is_dataclass(item):
        return [type(item).__name__, _pack(_fields(item), tensors)]
    return item


def _unpack(item: Any, tensors: dict[str, Tensor], *, narrow: bool = False) -> Any:
    match item:
        case ["tensor" | "array" as kind, [name, dtype]]:
            tensor = tensors[name].to(torch.float32) if dtype == "float32" and not narrow else tensors[name]
            return tensor if kind == "tensor" else tensor.numpy()
        case ["Grid", state]:
            return Grid.from_state(*_unpack(state, tensors))
        case ["dict", entries]:
            return {name: _unpack(value, tensors) for name, value in entries.items()}
        case ["list" | "tuple" as kind, values]:
            return (list if kind == "list" else tuple)(_unpack(value, tensors) for value in values)
        case [kind, ["dict", fields]]:
            kept = _NARROW.get(kind, ())
            return _RECORDS[kind](
                **{name: _unpack(part, tensors, narrow=name in kept) for name, part in fields.items()}
            )
        case [kind, _]:
            raise ValueError(f"it holds an unknown {kind!r}")
    return item


def _narrowed(tensor: Tensor) -> Tensor:
    """In two bytes a value, where that loses nothing."""
    parts = tensor.reshape(-1).split(1 << 20)
    for dtype in (torch.float16, torch.bfloat16) if tensor.dtype == torch.float32 else ():
        if all(torch.equal(part.to(dtype).float(), part) for part in parts):
            return tensor.to(dtype)
    return tensor


def _checksum(text: str, tensors: dict[str, Tensor]) -> str:
    total = zlib.crc32(text.encode())
    for name, tensor in sorted(tensors.items()):
        total = zlib.crc32(f"{name}{tensor.dtype}{tuple(tensor.shape)}".encode(), total)
        total = zlib.crc32(tensor.reshape(-1).view(torch.uint8).numpy().data, total)
    return f"{total:08x}"
