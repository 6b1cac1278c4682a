"""A real Ray cluster on loopback: a head that runs no tasks, and two worker nodes."""

from contextlib import contextmanager

from flowvane.workers._ray import kept_to_this_machine

# Ray's defaults take most of a minute to give a node up for dead.
_QUICK_TO_NOTICE = {
    "health_check_initial_delay_ms": 0,
    "health_check_period_ms": 500,
    "health_check_timeout_ms": 5000,
    "health_check_failure_threshold": 5,
}


@contextmanager
def three_nodes(object_store_memory=200_000_000):
    with kept_to_this_machine():
        from ray.cluster_utils import Cluster

        cluster = Cluster()
        cluster.add_node(
            num_cpus=0, object_store_memory=100_000_000, _system_config=_QUICK_TO_NOTICE
        )
        for _ in range(2):
            cluster.add_node(num_cpus=1, object_store_memory=object_store_memory)
    try:
        yield cluster
    finally:
        cluster.shutdown()
