"""A whole program that decodes one image. It prints the pixels' CRC and its own peak memory in kB."""

import sys
import zlib

library, path, *hidden = sys.argv[1:]
sys.modules.update(dict.fromkeys(hidden))

if library == "tensorflow":
    import tensorflow as tf

    record = next(iter(tf.data.TFRecordDataset(path)))
    fields = tf.io.parse_single_example(record, {"image/encoded": tf.io.FixedLenFeature([], tf.string)})
    image = tf.io.decode_image(fields["image/encoded"]).numpy()
else:
    import recordio as rio

    record = next(rio.read_records(path))
    fields = rio.parse_single_example(record, {"image/encoded": rio.FixedLenFeature([], "string")})
    image = rio.image.decode_image(fields["image/encoded"])

with open("/proc/self/status") as status:
    print(zlib.crc32(image), next(line.split()[1] for line in status if line.startswith("VmHWM")), flush=True)
