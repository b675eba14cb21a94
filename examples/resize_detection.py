"""Halve the images of a detection dataset, on local processes and then on a Dask cluster."""

import tempfile

import numpy as np
from distributed import Client

import recordio as rio
from recordio.testing import create_detection_test_example


def halve(record):
    """Boxes are stored as fractions of the image, so only the pixels, sizes and areas change."""
    fields = rio.parse_single_example(record)
    image = rio.image.decode_image(fields["image/encoded"][0], channels=3)
    size = image.shape[0] // 2, image.shape[1] // 2
    image = np.rint(rio.image.resize(image, size)).astype(np.uint8)
    masks = [
        rio.image.resize(rio.image.decode_label(png), size, "nearest") for png in fields["image/object/mask"]
    ]
    changes = {
        "image/encoded": rio.image.encode_image(image, "jpeg", quality=90),
        "image/format": "JPEG",
        "image/height": size[0],
        "image/width": size[1],
        "image/object/mask": np.array([rio.image.encode_image(mask, "png") for mask in masks], object),
        "image/object/area": fields["image/object/area"] / 4,
    }
    return rio.update_example(record, changes)


def main(folder):
    with rio.ShardedWriter(f"{folder}/full", num_shards=4) as writer:
        writer.write_many(create_detection_test_example(96 + 2 * i, 128, 3, 2) for i in range(32))

    local = rio.map_records(halve, writer.paths, f"{folder}/local")
    print(f"Local processes wrote {local.written} records to {len(local.paths)} shards")

    # For a real cluster, give Client the scheduler's address, and use paths that every worker can reach.
    with Client(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as client:
        remote = rio.map_records(halve, writer.paths, f"{folder}/dask", executor=client.get_executor())
    print(
        "The outputs are identical:",
        list(rio.read_records(local.paths)) == list(rio.read_records(remote.paths)),
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(folder)
