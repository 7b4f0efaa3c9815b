"""Go from a CSV file to a tree, predictions and SQL with the `dtrs` command."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from sklearn.datasets import load_wine

# Public files as people get them, with their targets. They are used if they lie beside the clone.
RAW = Path(__file__).resolve().parents[2] / "shared" / "data" / "raw"
RAW_FITS = {
    "play_tennis.csv": "--target PlayTennis --algorithm id3",
    "titanic.csv": "--target survived --drop PassengerId,Cabin",
    "bank-full.csv": "--target y --set max_depth=3",
}


def dtrs(arguments: str, folder: Path) -> None:
    print(f"\n$ dtrs {arguments}", flush=True)
    subprocess.run([sys.executable, "-m", "dtrs", *arguments.split()], cwd=folder, check=True)


def write_wine(path: Path) -> None:
    """Save the table as a German spreadsheet would: a title, semicolons and decimal commas."""
    wine = load_wine()
    lines = ["Wines of three cultivars", "", ";".join([*wine.feature_names, "Cultivar"])]
    for values, cultivar in zip(wine.data, wine.target, strict=True):
        lines.append(";".join([*(f"{x:g}".replace(".", ",") for x in values), "ABC"[cultivar]]))
    path.write_text("\n".join(lines) + "\n", "utf-8-sig", newline="\r\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_wine(folder / "wine.csv")
        dtrs("fit wine.csv --target cultivar -o wine.dtrs", folder)
        dtrs("predict wine.dtrs wine.csv --keep alcohol,cultivar -o scored.csv", folder)
        print(*(folder / "scored.csv").read_text().splitlines()[:4], "...", sep="\n")
        dtrs("export wine.dtrs --format sql --table wines", folder)
        for file, options in RAW_FITS.items():
            if (RAW / file).exists():
                shutil.copyfile(RAW / file, folder / file)
                dtrs(f"fit {file} {options}", folder)
