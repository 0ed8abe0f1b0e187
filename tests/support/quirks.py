"""Where AWS is less tidy than the emulators. Each function makes the test account behave as AWS does, or may."""

from botocore.exceptions import EndpointConnectionError

from tests.support.iam.guard import refusal

NAME_HELD_SECONDS = 30
EARLY_WRITES = {
    "dropped": None,
    "refused as taken": "ParameterAlreadyExists",
    "refused as invalid": "ValidationException",
    "throttled": "TooManyUpdates",
}


def hold_deleted_names(account, code):
    """A name that the product deletes can't be created for 30 seconds. AWS doesn't say what an early write does."""
    free_at = {}

    def hook(call):
        if call.action == "ssm:DeleteParameters":
            free_at.update(dict.fromkeys(call.parameters["Names"], account.clock.now() + NAME_HELD_SECONDS))
        if call.action != "ssm:PutParameter" or account.clock.now() >= free_at.get(call.parameters["Name"], 0):
            return None
        if code:
            raise refusal(code)
        return {"Version": 1, "Tier": "Standard"}

    account.before.append(hook)


def unreachable(account, service):
    """As botocore fails where a host's name doesn't resolve."""

    def hook(call):
        if call.action.startswith(f"{service}:"):
            raise EndpointConnectionError(endpoint_url=f"https://{service}.{call.region}.amazonaws.com")

    account.before.append(hook)


def under_customer_key(account, action):
    """Schedules, pipes or rules are listed as ever, and reading one takes kms:Decrypt. Returns the hook."""
    return account.fail(action, refusal(message="User is not authorized to perform: kms:Decrypt on resource: key/1"))


def fail_images(account, code, times=None):
    """ECR answers with status 200, and lists each image as a failure."""
    replies = []

    def hook(call):
        if call.action != "ecr:BatchGetImage" or len(replies) == times:
            return None
        failures = [
            {"imageId": each, "failureCode": code, "failureReason": "no"} for each in call.parameters["imageIds"]
        ]
        replies.append({"images": [], "failures": failures})
        return replies[-1]

    account.before.append(hook)


def without_account_buckets(account):
    """In two regions S3 has only the shared namespace. Anywhere, a name ends in -an only in the account's own."""

    def hook(call):
        if call.action == "s3:CreateBucket":
            own = call.parameters.get("BucketNamespace") == "account-regional"
            if own != call.parameters["Bucket"].endswith("-an") or (own and call.region.startswith("me-")):
                raise refusal("InvalidBucketNamespace")

    account.before.append(hook)
