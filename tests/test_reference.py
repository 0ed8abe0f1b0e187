import pytest

from pinned_secrets._internal.model.problems import Invalid
from pinned_secrets._internal.model.references import Kind, Location, parse

HOME = Location("aws", "us-east-1", "111")
SECRET = "arn:aws:secretsmanager:eu-west-1:222:secret:rds!db-AbCdEf"


@pytest.mark.parametrize(
    ("text", "kind", "expected"),
    [
        ("x", None, "/x"),
        ("a/b:007", Kind.SSM_SECURE, "/a/b:7"),
        ("/a/b:live", None, "/a/b:live"),
        ("arn:aws:ssm:us-east-1:111:parameter/a:2", None, "/a:2"),
        ("arn:aws-cn:ssm:cn-north-1:111:parameter/a", None, "arn:aws-cn:ssm:cn-north-1:111:parameter/a"),
        (SECRET, None, SECRET),
        (f"{SECRET}:::", None, SECRET),
        (f"{SECRET}:user:AWSPREVIOUS:", None, f"{SECRET}:user:AWSPREVIOUS:"),
        (f"{SECRET}:SecretString:user::v1", Kind.SECRETS_MANAGER, f"{SECRET}:user::v1"),
        ("login::::", Kind.SECRETS_MANAGER, "arn:aws:secretsmanager:us-east-1:111:secret:login"),
    ],
)
def test_what_is_read(text, kind, expected):
    assert parse(text, HOME, kind).value_from(HOME) == expected


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        *((f"canary{rest}", None) for rest in (":", ":0", ":1a", ":1:2", " x", "//b", "/", "\n", "é")),
        ("arn:aws:ssm:us-east-1:111:parameter//canary", None),
        (f"{SECRET}:canary", None),
        (f"{SECRET}:canary:stage:id", None),
        (SECRET, Kind.SSM_SECURE),
        ("canary:SecretBinary", Kind.SECRETS_MANAGER),
        ("arn:aws:s3:::canary", Kind.SECRETS_MANAGER),
    ],
)
def test_what_is_refused_is_not_quoted(text, kind):
    with pytest.raises(Invalid) as error:
        parse(text, HOME, kind)

    assert "canary" not in str(error.value)
