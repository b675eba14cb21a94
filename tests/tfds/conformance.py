"""Comparing either backend with what the oracle recorded from TensorFlow Datasets."""

import json
from pathlib import Path

import recordio as rio
from tests.tfds import recipes
from tests.tfds.oracle import VALUES_FILE
from tests.tfds.summaries import as_tfds_gives, summarize

GOLDEN = Path(__file__).parent / "golden"
READS = recipes.reads(rio.tfds)


class Recorded:
    """The folders that the oracle wrote to `data_dir`, and the values that TFDS read from them."""

    def __init__(self, data_dir):
        self.data_dir = data_dir
        self.values = json.loads(Path(data_dir, VALUES_FILE).read_text())

    def check_read(self, tfds, read, method="as_dataset", keep=None, **more):
        """Compare one of `READS`. `keep` says which of TFDS's examples to expect."""
        options = dict(READS[read])
        builder = tfds.builder(options.pop("name"), data_dir=self.data_dir)
        elements = list(getattr(builder, method)("train", **options, **more))
        if options == {}:
            elements = [as_tfds_gives(builder.info.features, element) for element in elements]
        expected = list(filter(keep, self.values[f"read {read}"]))
        assert expected
        assert list(map(summarize, elements)) == expected

    def check_splits(self, tfds, method="as_dataset", every=1, **options):
        """Compare the examples that split expressions select, and which expressions are rejected."""
        builder = tfds.builder("numbers", data_dir=self.data_dir)

        def select(split):
            try:
                elements = getattr(builder, method)(split, **options)
            except ValueError:
                return None
            numbers = [int(element["number"]) for element in elements]
            assert len(elements) == len(numbers) == builder.info.splits[split].num_examples
            return numbers

        expected = {key[6:]: value for key, value in self.values.items() if key.startswith("split ")}
        expected = dict(list(expected.items())[::every])
        assert {split: select(split) for split in expected} == expected
        for split, count, drop in recipes.EVEN_SPLITS[::every]:
            parts = tfds.even_splits(split, count, drop_remainder=drop)
            assert list(map(select, parts)) == self.values[f"even {split} {count} {drop}"]
