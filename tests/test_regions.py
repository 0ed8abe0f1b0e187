"""Regions that lack something which the others have."""

import pytest

from pinned_secrets._internal.account.usage import Usage, UserKind
from pinned_secrets._internal.aws.errors import AwsError
from pinned_secrets._internal.aws.s3 import Bucket
from pinned_secrets._internal.aws.session import Aws
from pinned_secrets._internal.model.references import Location
from tests.support import quirks
from tests.support.account import HOME
from tests.support.iam.guard import refusal


def refreshing_in(account, region):
    return Aws(account.session_as("refresh"), region, account.clock)


@pytest.mark.parametrize("region", ["il-central-1", "us-gov-west-1", "eusc-de-east-1"])
def test_a_region_without_pipes_has_none(account, region):
    quirks.unreachable(account, "pipes")

    assert Usage(refreshing_in(account, region)).users([UserKind.PIPE]) == []
    assert account.clock.slept < 2


def test_pipes_that_exist_and_cant_be_reached_leave_the_search_unfinished(account):
    quirks.unreachable(account, "pipes")

    with pytest.raises(AwsError, match="pipes:ListPipes"):
        Usage(refreshing_in(account, "eu-west-1")).users([UserKind.PIPE])


def test_a_region_that_has_gained_pipes_is_searched(account):
    replies = {
        "pipes:ListPipes": {"Pipes": [{"Name": "p", "Target": f"arn:aws:ecs:il-central-1:{HOME.account}:cluster/a"}]},
        "pipes:DescribePipe": {"TargetParameters": {"EcsTaskParameters": {"TaskDefinitionArn": "shop:1"}}},
    }
    account.before.append(lambda call: replies.get(call.action))

    (user,) = Usage(refreshing_in(account, "il-central-1")).users([UserKind.PIPE])

    assert (str(user), user.revision) == ("pipe p", "shop:1")


@pytest.mark.parametrize("region", ["me-south-1", "me-central-1", "eu-west-1"])
def test_the_bucket_is_made_with_the_documented_rights_and_its_owner_is_always_checked(account, region):
    quirks.without_account_buckets(account)
    bucket = Bucket(refreshing_in(account, region), Location.in_region(region, HOME.account))

    bucket.prepare()
    bucket.put("template", b"{}")

    assert account.client("s3", region).get_object(Bucket=bucket.name, Key="template")["Body"].read() == b"{}"
    others = [call for call in account.calls if call.action != "s3:CreateBucket"]
    assert {call.parameters["ExpectedBucketOwner"] for call in others} == {HOME.account}


def test_a_shared_name_that_another_account_has_just_taken_is_explained(account):
    account.fail("s3:CreateBucket", refusal("BucketAlreadyExists", status=409))
    bucket = Bucket(refreshing_in(account, "me-south-1"), Location.in_region("me-south-1", HOME.account))

    with pytest.raises(AwsError, match=f"another account owns bucket {bucket.name}"):
        bucket.prepare()
