"""Starting the engines where they can reach nothing but loopback.

Ray asks cloud metadata addresses what machine it is on, whatever its settings. So importing this module fails
outside a network namespace, and it must be imported before any engine.
"""

import contextlib
import logging
import os
import socket
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[2]
# Some kernels put these devices in every namespace. They are down, and lead nowhere.
_TUNNELS = {"tunl0", "sit0", "gre0", "gretap0", "erspan0", "ip_vti0", "ip6_vti0", "ip6tnl0", "ip6gre0"}

if _others := {name for _, name in socket.if_nameindex()} - {"lo"} - _TUNNELS:
    raise RuntimeError(
        f"the engines run only in a network namespace, but this process has {', '.join(sorted(_others))}. "
        "Use `make test-engines` or `make bench-engines`"
    )

_home = tempfile.TemporaryDirectory(prefix="engines", ignore_cleanup_errors=True)
HOME = Path(_home.name)
(HOME / "ray_bootstrap_config.yaml").write_text("{}")
os.environ.update(
    HOME=str(HOME),
    PYTHONPATH=os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")])),
    RAY_USAGE_STATS_ENABLED="0",
    RAY_DATA_USAGE_DISABLED="1",
    RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",  # Binds Ray to 127.0.0.1.
    PYSPARK_PYTHON=sys.executable,
    SPARK_LOCAL_IP="127.0.0.1",
    SPARK_LOCAL_HOSTNAME="localhost",
)
for _name in [name for name in os.environ if name.lower().endswith("_proxy")]:
    del os.environ[_name]


@contextlib.contextmanager
def ray_cluster():
    """Ray, with two workers."""
    import ray.data

    ray.init(
        address="local",
        num_cpus=2,
        num_gpus=0,
        resources={"TPU": 0},
        include_dashboard=False,
        object_store_memory=512 << 20,
        log_to_driver=False,
        _temp_dir=str(HOME / "ray"),
    )
    logging.getLogger("ray.data").setLevel(logging.WARNING)
    ray.data.DataContext.get_current().enable_progress_bars = False
    try:
        yield ray
    finally:
        ray.shutdown()


@contextlib.contextmanager
def spark_session():
    """Spark, with two workers, which try each task twice."""
    from pyspark.sql import SparkSession

    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",  # Short jobs never repay the JIT.
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.warehouse.dir": str(HOME / "warehouse"),
    }
    session = SparkSession.builder.master("local[2,2]").config(map=settings).getOrCreate()
    try:
        yield session
    finally:
        session.stop()


def beam_pipeline(mode="multi_threading", **options):
    """A Beam pipeline with two workers. The runner is named, since the default one may download a program."""
    import apache_beam as beam
    from apache_beam.runners.portability.fn_api_runner import FnApiRunner

    workers = 1 if mode == "in_memory" else 2
    flags = beam.options.pipeline_options.PipelineOptions(
        [], direct_num_workers=workers, direct_running_mode=mode, **options
    )
    return beam.Pipeline(FnApiRunner(), flags)
