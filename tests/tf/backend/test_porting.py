import re

import tensorflow as tf

from tests import manual


def test_the_porting_table_covers_tf_data():
    page = (manual.ROOT / "docs" / "porting.md").read_text(encoding="utf-8")
    table = page.partition("## tf.data\n")[2].partition("\n## ")[0]
    listed = set(re.findall(r"\w+", " ".join(re.findall(r"^\|(.*?)\|", table, re.MULTILINE))))
    names = {name for name in (*dir(tf.data), *dir(tf.data.Dataset)) if not name.startswith("_")}
    assert names - listed == set()
