"""HDF5: arrays named as in npz, or a group or a matrix for each bag. Links are followed."""

import io
import re
import struct
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from nsopt.data._cells import cell_text
from nsopt.data._errors import DataError, Report, quote, within
from nsopt.data._read import Options
from nsopt.data._source import check_unpacked, read_bytes, refusing, require
from nsopt.data._table import Table
from nsopt.data.formats import _arrays as arrays

_SIGNATURE = b"\x89HDF\r\n\x1a\n"
_BLOCK = struct.Struct("<H6xQ")  # A block of a global heap opens with its number and its size.
_LINK_BYTES = 1024  # Each link counts so much against the limit, as links can multiply a group.


def is_hdf5(content: bytes) -> bool:
    """The signature stands first, or after a user block of 512, 1024, 2048, ... bytes."""
    return any(content.startswith(_SIGNATURE, at) for at in [0, *(512 << k for k in range(23))])


def read_hdf5(content: bytes, path: Path, options: Options, report: Report) -> Table:
    """The data set in the arrays of a file."""
    groups: dict[str, dict[str, Any]] = {}
    for name, array in load_hdf5(content, path).items():
        group, _, leaf = name.rpartition("/")
        groups.setdefault(group, {})[leaf] = array
    top = groups.pop("", {})
    flat = {name: array for group in [*groups.values(), top] for name, array in group.items()}
    matrices = {name: {"features": array} for name, array in flat.items() if np.ndim(array)}
    bags = [g for g in groups.values() if "features" in g or 2 in map(np.ndim, g.values())]
    are_named = all(map(arrays.has_features, bags)) and not arrays.has_features(top)
    if len(bags) > 1 and (are_named or 2 not in map(np.ndim, top.values())):
        # A group of single values describes the file, unless it is a bag that lacks its instances.
        notes = {k for k, g in groups.items() if not any(np.ndim(g[n]) or n in bags[0] for n in g)}
        alike = {name: group for name, group in groups.items() if name not in notes}
        return _gather_bags(alike, options, report)
    is_all_bags = len(matrices) > 1 and all(np.ndim(flat[name]) == 2 for name in matrices)
    if is_all_bags and not arrays.has_features(flat):
        return _gather_bags(matrices, options, report)
    return arrays.from_variables("HDF5", {name: flat[name] for name in matrices}, options)


def load_hdf5(content: bytes, path: Path, wanted: Callable[[Any], Any] = list) -> dict[str, Any]:
    """The arrays of a file and the single attributes of its groups, by path, or the wanted ones."""
    with refusing("the HDF5 file is truncated or damaged"), ExitStack() as stack:
        files = _Files(stack)
        found = dict(files.walk(files.open(path, content), path, ""))
        found = {name: found[name] for name in wanted(found)}
        stored = {name: array for name, array in found.items() if hasattr(array, "external")}
        check_unpacked(sum(array.nbytes for array in stored.values() if array.shape), files.size)
        load = cache(lambda array: np.empty(0) if array.shape is None else np.asarray(array[()]))
        for name, array in stored.items():
            if array.external or array.is_virtual:
                raise DataError(f"the array {quote(name)} is stored in another file; copy it in")
            found[name] = load(array)  # Links to one array give the same object.
        return found


class _Files:
    """A file and those that it links to, each opened once and within the limits."""

    def __init__(self, stack: ExitStack) -> None:
        self.h5py, self.stack = require("h5py", "HDF5"), stack
        self.opened: dict[Path, Any] = {}
        self.size = self.links = 0

    def open(self, path: Path, content: bytes | None = None) -> Any:
        if (path := path.resolve()) not in self.opened:
            content = read_bytes(path) if content is None else content
            _check_heaps(content)
            self.size += len(content)
            self.opened[path] = self.stack.enter_context(self.h5py.File(io.BytesIO(content)))
        return self.opened[path]

    def walk(self, group: Any, path: Path, prefix: str, *above: Any) -> Iterator[tuple[str, Any]]:
        for name in group.attrs if prefix else ():
            if group.attrs.get_id(name).shape in ((), (1,)) and name not in group:
                yield prefix + name, np.asarray(group.attrs[name]).reshape(())
        for name in sorted(group, key=cell_text):
            item, file = self._follow(group, name, path, prefix + cell_text(name))
            if isinstance(item, self.h5py.Dataset):
                yield prefix + cell_text(name), item
            elif isinstance(item, self.h5py.Group) and item not in (group, *above):
                yield from self.walk(item, file, f"{prefix}{cell_text(name)}/", group, *above)

    def _follow(self, group: Any, name: str, path: Path, title: str) -> tuple[Any, Path]:
        """What a link leads to, and the file that has it. Relative paths start at its own."""
        self.links += 1
        check_unpacked(_LINK_BYTES * self.links, self.size)
        link = group.get(name, getlink=True)
        if not isinstance(link, self.h5py.SoftLink | self.h5py.ExternalLink):
            return group[name], path
        with within(f"the link {quote(title)}"):
            if isinstance(link, self.h5py.ExternalLink):
                places = (path.parent / link.filename, path.with_name(Path(link.filename).name))
                if (target := next(filter(Path.is_file, places), None)) is None:
                    raise DataError(f"the file {quote(link.filename)} is not there")
                group = self.open(path := target)
            item = group.file if link.path.startswith("/") else group
            for step in filter(None, link.path.split("/")):
                if not isinstance(item, self.h5py.Group) or not item.get(step, getlink=True):
                    raise DataError(f"its target {quote(link.path)} is not there")
                item, path = self._follow(item, step, path, title)
            return item, path


def _check_heaps(content: bytes) -> None:
    """The library loops for ever on a heap of strings in which a free block has the size 0."""
    for heap in re.finditer(rb"GCOL\x01\0\0\0", content):
        at, (size,) = heap.start() + _BLOCK.size, struct.unpack_from("<Q", content, heap.end())
        while at + _BLOCK.size <= heap.start() + size:
            index, length = _BLOCK.unpack_from(content, at)
            if index == length == 0:
                raise ValueError("a heap of strings is broken")
            at += _BLOCK.size + length + -length % 8 if index else length


def _gather_bags(groups: dict[str, dict[str, Any]], options: Options, report: Report) -> Table:
    """The table of a file with a group for each bag. A single value describes its bag."""
    names = [path.rpartition("/")[2] for path in groups]
    if name := min({"train", "test"}.intersection(map(str.lower, names)), default=None):
        raise DataError(f"the group {quote(name)} is a data set; save it as a file of its own")
    stack, singles, are_distinct = arrays.Stack(), [], len(set(names)) == len(names)
    seen: dict[int, str] = {}
    for (path, group), name in zip(groups.items(), names, strict=True):
        with report.bag(title := f"bag {quote(path)}", options.skip_empty):
            parts = arrays.parts_of_bag(group)
            if (first := seen.setdefault(id(group[parts[0]]), path)) != path:
                report.warn(f"skipped {title}: by a link, it is {quote(first)} again")
                continue
            stack.add(title, *(group[part] for part in parts))
            values = {k: v.item() for k, v in group.items() if v.size == 1 and k not in parts}
            singles.append(values | {"bag": name if are_distinct else path})
    bags = np.repeat(np.arange(len(singles)), stack.sizes)
    keys = sorted(set().union(*singles))
    others = {key: np.array([bag.get(key) for bag in singles], object) for key in keys}
    others |= {"coords": stack.coords} if singles and stack.coords.size else {}
    return arrays.with_variables("HDF5", stack.matrix, bags, len(singles), others)
