"""Time and memory of reading: CSV against pandas, and each format at two sizes.

Each read runs in a process of its own, after its imports. A CSV file of 30 MB should take at most
twice the time of pandas.read_csv, by the least of five runs each. Ten times the bytes should take
at most 15 times the time and the memory. scikit-learn's load_svmlight_file is LIBSVM's peer.
"""

import gzip
import importlib
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import common
import numpy as np
import scipy.io

WIDTH = 50
MOST_GROWTH, MOST_RATIO = 1.5, 2
SHAPES = {  # the number of features, and whether the rows also have names and words as labels
    "tall": (10, False),
    "square": (1700, False),
    "wide": (20_000, False),
    "tall-with-text": (10, True),
}
NAMES = [f"x{number}" for number in range(1, WIDTH + 1)]
ATTRIBUTES = "".join(f"@attribute {name} numeric\n" for name in NAMES)
CLASS = "@attribute class {0,1}\n@data\n"


def csv_row(bag, cells):
    return f"m{bag},{','.join(cells)},{bag % 2}\n"


def pairs(cells, first, between):
    return [f"{index}{between}{cell}" for index, cell in enumerate(cells, first)][::2]


CSV_HEADER = f"bag,{','.join(NAMES)},label\n"
TEXTS = {
    "csv": (CSV_HEADER, csv_row),
    "gzip": (CSV_HEADER, csv_row),
    "decimal-comma": (
        CSV_HEADER.replace(",", ";"),
        lambda bag, cells: csv_row(bag, cells).replace(",", ";").replace(".", ","),
    ),
    "libsvm": ("", lambda bag, cells: f"{bag % 2} {' '.join(pairs(cells, 1, ':'))}\n"),
    "arff": (
        f"@relation r\n{ATTRIBUTES}{CLASS}",
        lambda bag, cells: f"{','.join(cells)},{bag % 2}\n",
    ),
    "sparse-arff": (
        f"@relation r\n{ATTRIBUTES}{CLASS}",
        lambda bag, cells: f"{{{','.join(pairs(cells, 0, ' '))},{WIDTH} {bag % 2}}}\n",
    ),
    "relational-arff": (
        f"@relation r\n@attribute bag relational\n{ATTRIBUTES}@end bag\n{CLASS}",
        lambda bag, cells: "'" + "\\n".join([",".join(cells)] * 5) + f"',{bag % 2}\n",
    ),
}
TEXTS["keel"] = (
    f"@relation r\n{ATTRIBUTES}".replace("numeric", "real [-9, 9]")
    + CLASS.replace("@data", "@outputs class\n@data"),
    TEXTS["arff"][1],
)
BAG_ROWS = 200  # of each file in a folder
FOLDERS = {
    "npy-folder": (".npy", np.save),
    "hdf5-folder": (".h5", lambda path, X: save_hdf5(path, {"features": X})),
    "csv-folder": (".csv", lambda path, X: np.savetxt(path, X, "%.4f", ",")),
}
ARRAYS = ["npz", "matlab", "matlab-cells", "hdf5", "parquet", "excel", "three-files", *FOLDERS]
PAIRED = {  # each with a second file
    "c45": ("", TEXTS["arff"][1]),
    "svmlin": ("", lambda bag, cells: " ".join(pairs(cells, 1, ":")) + "\n"),
}
FORMATS = [*TEXTS, *PAIRED, *ARRAYS]


def save_hdf5(path, arrays):
    import h5py

    with h5py.File(path, "w") as file:
        file.update(arrays)


def write_folder(path, form, X):
    ending, save = FOLDERS[form]
    path.mkdir()
    bags = np.array_split(X, max(2, len(X) // BAG_ROWS))
    for number, bag in enumerate(bags):
        save(path / f"s{number}{ending}", bag)
    rows = [f"s{number},{number % 2}\n" for number in range(len(bags))]
    (path / "labels.csv").write_text("slide,label\n" + "".join(rows))


def write_arrays(path, form, X):
    import pandas as pd

    bag = np.arange(len(X)) // 5
    arrays = {"X": X, "bag": bag, "y": bag % 2}
    frame = pd.DataFrame(X, columns=NAMES).assign(bag=bag, label=bag % 2)
    if form in FOLDERS:
        return write_folder(path, form, X)
    if form == "three-files":
        path.mkdir()
        for name, values, style in [
            ("data", X, "%.4f"),
            ("bagids", bag, "%d"),
            ("labels", bag % 2, "%d"),
        ]:
            np.savetxt(path / f"{name}.csv", values, style, "\t")
        return None
    if form == "matlab-cells":
        cells = np.fromiter(np.split(X, np.flatnonzero(np.diff(bag)) + 1), dtype=object)
        arrays = {"bags": cells, "labels": np.arange(len(cells)) % 2}
    with path.open("w+b") as file:
        return {
            "npz": lambda: np.savez(file, **arrays),
            "hdf5": lambda: save_hdf5(file, arrays),
            "parquet": lambda: frame.to_parquet(file),
            "excel": lambda: frame.to_excel(file, index=False, engine="openpyxl"),
        }.get(form, lambda: scipy.io.savemat(file, arrays))()


def write(path, form, size):
    """A file of about `size` bytes, before any packing."""
    rng = np.random.default_rng(0)
    if form in ARRAYS:
        write_arrays(path, form, rng.normal(size=(size // (8 * WIDTH), WIDTH)))
        return
    header, row = (TEXTS | PAIRED)[form]
    pool = [[f"{value:.5f}" for value in cells] for cells in rng.normal(size=(1000, WIDTH))]
    with gzip.open(path, "wt", 1) if form == "gzip" else path.open("w") as file:
        written, count = file.write(header), 0
        while written < size:
            written += file.write(row(count // 5, pool[count % len(pool)]))
            count += 1
    if form == "c45":
        path.with_suffix(".names").write_text("0, 1.\n" + ": continuous.\n".join([*NAMES, ""]))
    if form == "svmlin":
        path.with_name("labels").write_text("".join(f"{row % 3 - 1}\n" for row in range(count)))


def reader(name):
    if name == "csv":
        from pandas import read_csv

        return read_csv
    if name == "libsvm":
        from sklearn.datasets import load_svmlight_file

        return load_svmlight_file
    from nsopt.data import read

    return lambda path: read(path, labels=next(Path(path).parent.glob("labels"), None))


def peak_memory():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )


def measure_here(name, path):
    for library in ("h5py", "pandas", "pyarrow.parquet", "python_calamine", "nsopt.data._reading"):
        importlib.import_module(library)
    # `common` confines Arrow to one thread, but pandas reads on all cores whatever it sets.
    importlib.import_module("pyarrow").set_cpu_count(os.cpu_count())
    read = reader(name)
    before, start = peak_memory(), time.perf_counter()
    read(path)
    print(json.dumps([time.perf_counter() - start, peak_memory() - before]))


def run(*arguments):
    """A child inherits its parent's peak memory, so the parent does no work itself."""
    command = [sys.executable, __file__, "--child", *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout


def report(form, sizes, folder):
    costs = []
    for megabytes in sizes:
        path = Path(tempfile.mkdtemp(dir=folder)) / "file.data"
        run("write", path, form, int(megabytes * 1e6))
        seconds, memory = json.loads(run("read", "nsopt", path))
        costs.append(np.array([seconds, memory / 1e6]) / megabytes)
        peer = json.loads(run("read", form, path))[0] if form in ("csv", "libsvm") else None
        versus = f"{seconds / peer:5.1f} times the peer's time" if peer else ""
        print(f"{form:16} {megabytes:5g} MB {seconds:7.2f} s {memory / 1e6:7.0f} MB  {versus}")
    factor = sizes[1] / sizes[0]
    growth = factor * costs[1] / costs[0]
    verdict = "met" if growth.max() <= MOST_GROWTH * factor else "MISSED"
    print(
        f"{'':16} {factor:g} times the bytes: {growth[0]:.1f} times the time, {growth[1]:.1f} "
        f"times the memory; target at most {MOST_GROWTH * factor:g}: {verdict}"
    )


def write_shape(path, shape, size):
    import pandas as pd

    width, has_text = SHAPES[shape]
    rows = np.arange(size // (19 * width // 2 + 14 * has_text))
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(len(rows), width)).round(6))
    frame = frame.add_prefix("gene ").assign(label=rows % 2)
    if has_text:
        frame = frame.assign(
            label=np.array(["fine", "sick"])[rows % 2], id=np.char.mod("s%d", rows)
        )
    frame.to_csv(path, index=False)


def report_against_pandas(shape, megabytes, folder):
    run("write", path := Path(folder) / f"{shape}.csv", shape, int(megabytes * 1e6))
    runs = [[json.loads(run("read", name, path))[0] for name in ("nsopt", "csv")] for _ in range(5)]
    ours, theirs = np.min(runs, axis=0)
    verdict = "met" if ours <= MOST_RATIO * theirs else "MISSED"
    print(
        f"{shape:16} {path.stat().st_size / 1e6:5.0f} MB {ours:7.2f} s, pandas {theirs:.2f} s: "
        f"{ours / theirs:.1f} times; target at most {MOST_RATIO}: {verdict}"
    )


def main():
    match sys.argv[1:]:
        case ["--child", "write", path, form, size]:
            return (write_shape if form in SHAPES else write)(Path(path), form, int(size))
        case ["--child", "read", name, path]:
            return measure_here(name, path)
    parser = common.parser(__doc__, data=False)
    parser.add_argument("--formats", nargs="*", choices=FORMATS, default=FORMATS)
    parser.add_argument("--shapes", nargs="*", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--csv-size", type=float, default=30, metavar="MB")
    parser.add_argument("--sizes", nargs=2, type=float, default=[10, 100], metavar="MB")
    args = parser.parse_args()
    for shape in args.shapes:
        with tempfile.TemporaryDirectory() as folder:
            report_against_pandas(shape, args.csv_size, folder)
    for form in args.formats:
        with tempfile.TemporaryDirectory() as folder:
            report(form, args.sizes, folder)
    return None


if __name__ == "__main__":
    main()
