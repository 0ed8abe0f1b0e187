"""What a snapshot's name tells, without its description."""


def label_of(snapshot: str) -> str:
    """Its first source and version, as `shop.db.v3`."""
    return snapshot.rpartition("/")[2].rpartition(".")[0]


def snapshot_owner(snapshot: str) -> str:
    """The `Owner.path` of its resource."""
    return "/".join(snapshot.split("/")[3:-1])


def text_name(snapshot: str) -> str:
    """Where a composed snapshot's text is kept: in its folder, under its id."""
    return f"{snapshot.rpartition('/')[0]}/text.{snapshot.rpartition('.')[2]}"
