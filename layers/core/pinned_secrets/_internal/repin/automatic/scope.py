"""The clusters in which the provider lets the pass act. No AWS."""

from collections.abc import Collection

from pinned_secrets._internal.model.wildcard import matches, pattern


def covers(clusters: Collection[str], cluster: str) -> bool:
    """Whether the patterns of `AutoRepinClusters` match a cluster's name or ARN."""
    return any(matches(pattern(each), cluster.rpartition("/")[2]) for each in clusters)


def left_out(clusters: Collection[str], cluster: str = "") -> str:
    """Why the provider won't act on `AutoRepin` in that cluster, or in any. Empty if it may."""
    if clusters and (not cluster or covers(clusters, cluster)):
        return ""
    cause = f"({', '.join(clusters)}) doesn't match {cluster.rpartition('/')[2]}" if clusters else "is empty"
    return (
        f"AutoRepin is set, but the provider won't act on it: its AutoRepinClusters {cause}. "
        "Add the cluster to that parameter, with `install`."
    )
