"""What outlives a release: snapshots, revocations and the tags on a revision. It calls no AWS API."""
