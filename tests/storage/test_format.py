"""Files that earlier releases wrote keep opening. Run this file to write the samples of a new format version."""

import json
import re
import zipfile
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest
from saved_results import CASES, shown

import pycausalmargin as cm

HERE, ROOT = Path(__file__).parent, Path(__file__).parents[2]
SAMPLES = sorted(HERE.glob("format-*.zip"))


def figures(result):
    """Figures that come from each part of a record, by name."""
    tables = shown(result)
    chosen = {"balance": "diff_after", "means": "mean", "survival": "survival", "curve": "estimate"}
    chosen |= {"tidy": "conf_low", "logrank": "statistic"}
    return {
        name: np.nan_to_num(tables[name][column].to_numpy(float)[:4]).tolist()
        for name, column in chosen.items()
        if column in getattr(tables.get(name), "columns", ())
    }


def fields_in(path):
    with zipfile.ZipFile(path) as archive:
        return {
            (own["kind"], name) for own in json.loads(archive.read("record.json"))["objects"] for name in own["fields"]
        }


@cache
def listed(sample):
    return json.loads(sample.with_suffix(".json").read_text())


@pytest.mark.parametrize(
    ("sample", "name"), [(sample, name) for sample in SAMPLES for name in listed(sample)["figures"]]
)
def test_a_sample_opens_with_its_figures(sample, name, tmp_path):
    with zipfile.ZipFile(sample) as archive:
        loaded = cm.load(archive.extract(f"{name}.cmfit", tmp_path))
    found = figures(loaded)
    for table, expected in listed(sample)["figures"][name].items():
        assert found[table] == pytest.approx(expected, rel=1e-7, abs=1e-10), table


def test_the_manual_names_stored_fields():
    rows = re.findall(r"^\| `(\w+)` \| (`.*?) \|", (ROOT / "docs" / "saving.md").read_text("utf-8"), re.MULTILINE)
    assert len(rows) > 10
    for kind, fields in rows:
        assert set(re.findall(r"\w+", fields)) <= set(listed(SAMPLES[-1])["fields"][kind].split())


if __name__ == "__main__":
    from pycausalmargin.storage.archive import VERSION

    found, fields = {}, set()
    with (
        TemporaryDirectory() as folder,
        zipfile.ZipFile(HERE / f"format-{VERSION}.zip", "w", zipfile.ZIP_LZMA) as archive,
    ):
        for name, make in CASES.items():
            path = (result := make()).save(Path(folder) / f"{name}.cmfit")
            archive.write(path, path.name)
            found[name], fields = figures(result), fields | fields_in(path)
    by_kind = {kind: " ".join(sorted(name for own, name in fields if own == kind)) for kind, _ in sorted(fields)}
    text = json.dumps({"fields": by_kind, "figures": found}, indent=1)
    (HERE / f"format-{VERSION}.json").write_text(re.sub(r"(?<=[\[,])\s+(?=[-\d])|\s+(?=\])", " ", text) + "\n")
