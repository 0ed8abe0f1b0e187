"""What users' accounts hold. These literals never change: a new format gets new ones beside them."""

from dataclasses import replace

from pinned_secrets._internal.model.references import Parameter, Secret
from pinned_secrets._internal.model.revisions import Revision
from pinned_secrets._internal.resources.event import Event
from pinned_secrets._internal.stored import revocations, snapshots
from pinned_secrets._internal.stored.records import RevisionRecord, read_record
from pinned_secrets._internal.stored.snapshots import Description, Origin, Owner
from pinned_secrets._internal.stored.writes import Record, Version
from tests.support.account import HOME

OWNER = Owner(HOME.arn("cloudformation", "stack/shop/0000-1111"), "TaskPinned")
PARAMETER = Origin(Parameter(HOME, "/shop/db", "3"), 1700000000000)
SECRET = Origin(Secret(HOME, HOME.arn("secretsmanager", "secret:login-AbCdEf"), "user", "", "v-1"))


def test_snapshot_format_1():
    recipe = ["u:", PARAMETER, "@", SECRET]
    description = (
        '{"format":1,"composed":true,"sources":[["/shop/db:3",1700000000000],'
        '["arn:aws:secretsmanager:us-east-1:123456789012:secret:login-AbCdEf:user::v-1",0]]}'
    )

    assert (
        snapshots.name(OWNER.folder("ns"), recipe) == "/ecs-pin/ns/0000-1111/TaskPinned/shop.db.v3.bf4324bf1cff5c8623"
    )
    assert snapshots.describe(recipe, HOME) == description
    assert snapshots.read_description(description, HOME) == Description((PARAMETER, SECRET), composed=True)
    assert revocations.marker_name(PARAMETER.source) == "/ecs-pin-revoked/698fff6d59fdecab28f43253c831b5e7"


def test_tag_format_1():
    arn = HOME.arn("ecs", "task-definition/shop:4")
    tags = {
        "pinned-secrets:owner": "0000-1111/TaskPinned",
        "pinned-secrets:state": "format=1 definition=d properties=a+b replaced=c keep=3 at=9 seal=0213ce08941198a8",
        "pinned-secrets:previous": "old:3",
        "pinned-secrets:families": "old older",
        "pinned-secrets:inherited": "ab12+cd34",
    }
    mark = RevisionRecord(OWNER.path, "d", ("a", "b"), 3, 9, "old:3", "c", ("old", "older"), ("ab12", "cd34")).sealed(
        arn
    )

    assert mark.tags() == tags
    assert read_record(Revision({"taskDefinitionArn": arn}, tags), OWNER) == mark


def test_the_optional_fields_of_a_revision_always_fit_in_its_tag():
    arn, digits = HOME.arn("ecs", "task-definition/shop:4"), "0123456789abcdef"
    bare = RevisionRecord(OWNER.path, digits, (digits, digits), 100, 10**12, "shop:3", digits).sealed(arn)
    small = replace(bare, receipt=digits, former=True, spared=(1, 2), undone=(digits,))
    large = replace(small, spared=tuple(range(1000, 1100)))

    assert small.tags()["pinned-secrets:state"].endswith(f" former=1 receipt={digits} spared=1+2 undone={digits}")
    assert read_record(Revision({"taskDefinitionArn": arn}, small.tags()), OWNER) == small
    assert 250 < len(large.tags()["pinned-secrets:state"]) <= 256


def test_a_declared_secrets_record_always_fits_in_its_tags():
    record = Record()
    for number in range(10**8, 10**8 + 20):
        record = record.on(f"{number:012}", Version(str(number), str(10**12), "abcdef"), f"{number:016}", 10**12)
    earlier = list(record.versions)[1]
    back = record.on(earlier, record.versions[earlier], "f" * 16, 10**12)
    record = replace(back, found=record.current, attempted=record.last + 1)

    assert "kept=" in record.tags()["pinned-secrets:requests"]
    assert max(map(len, record.tags().values())) <= 256
    assert Record.read(record.tags()) == record


def test_the_hash_of_properties():
    raw = {"RequestType": "Create", "StackId": OWNER.stack_id, "LogicalResourceId": "Task"}

    assert (
        Event.read({**raw, "ResourceProperties": {"ServiceToken": "x", "Family": "é", "Cpu": "1"}}).hash
        == "63348e4e9b6e6510"
    )


def test_an_unsealed_revision_that_someone_else_registered_is_not_ours():
    def read(registrar):
        definition = {"taskDefinitionArn": "x", "registeredBy": f"arn:aws:sts::1:assumed-role/{registrar}/session"}
        return read_record(Revision(definition, RevisionRecord(OWNER.path, "d", ("a",), 3, 9).tags()), OWNER)

    assert read("pinned-secrets-us-east-1")
    assert read("pipeline") is None
