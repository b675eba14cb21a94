"""ImageNet evaluation, as in Intel's reference models: JPEG records to float32 batches."""

from __future__ import annotations

import itertools
import os
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from recordio.errors import RecordError, locate
from recordio.features.parsing.parse import make_parser
from recordio.image import central_crop, convert_image_dtype, decode_jpeg
from recordio.image.ops.resize import resize_window
from recordio.parallel.ordered import ordered_map
from recordio.records.reader import read_blocks
from recordio.storage.files import File
from recordio.storage.stores import StorageOptions
from recordio.tasks import keys
from recordio.tasks.declarations import classification as declared
from recordio.tasks.fields import bad_field, decode_field

_PARSER = make_parser(declared.FEATURES)

_Batch = tuple[NDArray[np.float32], NDArray[np.int32]]


def parse_example_proto(example_serialized: bytes) -> tuple[bytes, NDArray[np.int32]]:
    """The encoded image (b"" if absent) and the label, of shape (1,) (-1 if absent).

    >>> image, label = parse_example_proto(rio.serialize_example({"image/class/label": 7}))
    >>> image, label.tolist()
    (b'', [7])
    """
    parsed = _PARSER.one(example_serialized)
    return parsed[keys.KEY_ENCODED_IMAGE], parsed[keys.KEY_CLASS_LABEL].astype(np.int32)


def eval_image(
    image: ArrayLike,
    height: int | None,
    width: int | None,
    resize_method: str,
    central_fraction: float | None = declared.CENTRAL_FRACTION,
    scope: str | None = None,
) -> NDArray[np.float32]:
    """An (H, W, C) image as a model takes it. `scope` only names operations in TensorFlow.

    "crop" resizes the short side to 256 and takes the middle; values keep their range. "bilinear" takes the
    middle `central_fraction`, resizes that, and gives values in -1..1.

    >>> image = eval_image(np.full((375, 500, 3), 255, np.uint8), 224, 224, "bilinear")
    >>> image.shape, float(image.min())
    ((224, 224, 3), 1.0)
    """
    declared.check_eval_options(height, width, resize_method)
    pixels = np.asarray(image)
    if pixels.ndim != 3 or not pixels.size:
        raise ValueError(f"image must have the shape (H, W, C), not {pixels.shape}")
    if height and width and resize_method == "crop":
        return _crop(pixels, (height, width))
    return _bilinear(pixels, (height, width) if height and width else None, central_fraction)


def _crop(
    image: NDArray[Any], size: tuple[int, int], out: NDArray[np.float32] | None = None
) -> NDArray[np.float32]:
    short = min(image.shape[:2])
    height, width = (declared.SHORT_SIDE * side // short for side in image.shape[:2])
    window = ((height - size[0]) // 2, (width - size[1]) // 2, *size)
    return resize_window(image, (height, width), window, out=out)


def _bilinear(
    image: NDArray[Any],
    size: tuple[int, int] | None,
    central_fraction: float | None = declared.CENTRAL_FRACTION,
    out: NDArray[np.float32] | None = None,
) -> NDArray[np.float32]:
    if central_fraction:
        image = central_crop(image, central_fraction)
    size = size or (image.shape[0], image.shape[1])
    if image.dtype == np.uint8:
        # Only the pixels that the resize reads need converting. Doubling is exact, so it joins that step.
        out = resize_window(image, size, scale=2 / 255, out=out)
        out -= 1
        return out
    out = resize_window(convert_image_dtype(image, np.float32), size, out=out)
    out -= 0.5
    out += out
    return out


class RecordInputImagePreprocessor(declared.PreprocessorDeclaration):
    """Decodes ImageNet records for evaluation, one at a time or in batches on `num_cores` threads.

    `label_offset` is added to each stored label: -1 suits a model of 1,000 classes rather than 1,001.
    Calling the preprocessor, or its `decode`, is calling `parse_and_preprocess`.

    >>> from recordio.testing import create_classification_example, dump_to_tfrecord
    >>> dump_to_tfrecord("validation-00000-of-00001", [create_classification_example(30, 40)] * 3)
    >>> preprocessor = RecordInputImagePreprocessor(224, 224, batch_size=2, num_cores=2)
    >>> [images.shape for images, labels in preprocessor.minibatch(".", "validation")]
    [(2, 224, 224, 3), (1, 224, 224, 3)]
    """

    def parse_and_preprocess(self, value: bytes) -> _Batch:
        """The image, (height, width, 3), and the label, (1,), of one record."""
        return self._preprocess(value, np.empty((self.height, self.width, 3), np.float32))

    def minibatch(
        self,
        dataset: declared.HasRecordPattern | str | os.PathLike[str],
        subset: str,
        cache_data: bool = False,
        *,
        storage_options: StorageOptions = None,
    ) -> Iterable[_Batch]:
        """Batches of (images, labels) from the files `<subset>-*-of-*` in a folder; the last may be short.

        `dataset` may also be an object with a method `tf_record_pattern(subset)`. The order is fixed: five
        records at a time from each of `num_cores` files. `cache_data` repeats the first record for ever.
        """
        return _Batches(self, declared.find_files(dataset, subset, storage_options), cache_data)

    def _preprocess(self, value: bytes, out: NDArray[np.float32]) -> _Batch:
        key = keys.KEY_ENCODED_IMAGE
        encoded, label = parse_example_proto(value)
        image = decode_field(decode_jpeg, encoded, key, **declared.JPEG_OPTIONS)
        if image.ndim != 3:
            raise bad_field(key, "holds a WebP; expected a JPEG or PNG")
        if self.label_offset and label[0] != declared.ABSENT_LABEL:
            label += self.label_offset
        if self.resize_method == "bilinear":
            return _bilinear(image, (self.height, self.width), out=out), label
        try:
            return _crop(image, (self.height, self.width), out), label
        except ValueError as error:  # A window with a side over 256 fits only some images.
            raise bad_field(key, f"cannot be cropped: {error}") from None


class _Record(NamedTuple):
    data: bytes
    path: str
    number: int
    offset: int


@dataclass(frozen=True)
class _Batches:
    """What `minibatch` returns. Each iteration starts again, as a `tf.data.Dataset` does."""

    preprocessor: RecordInputImagePreprocessor
    files: list[File]
    repeat_first: bool

    def __iter__(self) -> Iterator[_Batch]:
        workers = self.preprocessor.num_cores
        with closing(_interleave(self.files, workers)) as stored:
            records = itertools.cycle(itertools.islice(stored, 1)) if self.repeat_first else stored
            with closing(ordered_map(self._fill, self._shares(records), workers)) as finished:
                yield from filter(None, finished)

    def _shares(self, records: Iterator[_Record]) -> Iterator[tuple[_Batch, int, list[_Record]]]:
        """Each batch's arrays, once for every worker, with the row and the records that it is to fill in."""
        options = self.preprocessor
        while group := list(itertools.islice(records, options.batch_size)):
            images = np.empty((len(group), options.height, options.width, 3), np.float32)
            batch = images, np.empty(len(group), np.int32)
            step = -(-len(group) // options.num_cores)
            for start in range(0, len(group), step):
                yield batch, start, group[start : start + step]

    def _fill(self, share: tuple[_Batch, int, list[_Record]]) -> _Batch | None:
        """Decodes one share in place. Results arrive in order, so the last share hands over the batch."""
        (images, labels), start, records = share
        for row, record in enumerate(records, start):
            try:
                labels[row] = self.preprocessor._preprocess(record.data, images[row])[1][0]
            except RecordError as error:
                locate(error, record.path, record.number, record.offset)
                raise
        return (images, labels) if start + len(records) == len(labels) else None


def _interleave(files: list[File], cycle_length: int) -> Generator[_Record, None, None]:
    """The order of `tf.data.Dataset.interleave`: a file that ends gives its place to the next."""
    waiting = map(_records, files)
    cycle = deque(itertools.islice(waiting, cycle_length))
    try:
        while cycle:
            count = 0
            for record in itertools.islice(cycle[0], declared.BLOCK_LENGTH):
                count += 1
                yield record
            source = cycle.popleft()
            cycle.extend([source] if count == declared.BLOCK_LENGTH else itertools.islice(waiting, 1))
    finally:
        for source in cycle:
            source.close()


def _records(file: File) -> Generator[_Record, None, None]:
    with closing(read_blocks(file)) as blocks:
        for block in blocks:
            for index, data in enumerate(block.records):
                yield _Record(data, block.path, block.first + index, int(block.offsets[index]))
