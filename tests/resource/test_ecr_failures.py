"""ECR lists several kinds of failure beside a missing image."""

import pytest

from tests.support import quirks
from tests.support.images import PULL, push, uri
from tests.support.stack import task

MEANINGS = {
    "KmsError": "key",
    "ImageInaccessible": "archived",
    "UpstreamAccessDenied": "credentials",
    "UpstreamTooManyRequests": "throttling",
    "UpstreamUnavailable": "can't be reached",
    "NewCode": "NewCode",
}
PINNED = task(image=uri("web:prod"), settings={"PinImages": "true"})


@pytest.fixture
def digest(account, stack):
    account.allow("exec", PULL, policy_name="images")
    return push(account, "web", "prod")


@pytest.mark.parametrize(("code", "meaning"), MEANINGS.items())
def test_a_failure_is_explained_and_the_image_is_never_called_gone(account, stack, digest, code, meaning):
    stack.deploy(PINNED)
    quirks.fail_images(account, code)

    reason = stack.refused({**PINNED, "Cpu": "256"})
    verified = account.cli("verify", "shop:1")

    assert (meaning in reason, "doesn't exist" in reason, "repository policy" in reason) == (True, False, False)
    assert (meaning in " ".join(verified.output.split()), "is gone" in verified.output) == (True, False)


@pytest.mark.parametrize("code", ["UpstreamTooManyRequests", "UpstreamUnavailable", "KmsError"])
def test_a_passing_failure_is_tried_again(account, stack, digest, code):
    stack.deploy(PINNED)
    quirks.fail_images(account, code, times=2)

    assert account.cli("verify", "shop:1").exit_code == 0


def test_a_rollback_says_what_ecr_said_and_goes_ahead(account, stack, digest):
    stack.deploy(PINNED)
    account.service("web", stack.deploy({**PINNED, "Cpu": "256"}))
    quirks.fail_images(account, "KmsError")

    result = account.cli("rollback", "--cluster", "main", "--service", "web", "--to", "1", "--yes")

    assert (result.exit_code, "KMS key" in result.output, "is gone" in result.output) == (0, True, False)
