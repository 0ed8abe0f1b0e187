"""Model-labelled cases for what the shared ones leave out: grants, key states, trust, other accounts, advice."""

from dataclasses import replace
from datetime import UTC, datetime

import pytest

from pinned_secrets._internal.access import Grant, Key, Policy, Role, Target, judge, judge_trust
from tests.support.account import ECS_TRUST, HOME, policy

ROLE_ARN, ROOT, KEY_ARN = HOME.role_arn("exec"), "arn:aws:iam::123456789012:root", HOME.arn("kms", "key/1")
PARAMETER, SECRET = HOME.arn("ssm", "parameter/shop/db"), HOME.arn("secretsmanager", "secret:db-AbCdEf")
FAR_SECRET, FAR_KEY = (arn.replace("123456789012", "999999999999") for arn in (SECRET, KEY_ARN))
MANAGED = Key("alias/aws/ssm", aws_managed=True)


def allow(action="*", resource="*", **more):
    return {"Effect": "Allow", "Action": action, "Resource": resource, **more}


def deny(action="*", resource="*", **more):
    return allow(action, resource, Effect="Deny", **more)


def to(principal, **more):
    return Policy("the key policy", policy(allow(Principal={"AWS": principal}, **more)))


def role(*statements, boundary=None, trust=ECS_TRUST, **more):
    limit = boundary and Policy("the permissions boundary b", policy(boundary))
    return Role(
        ROLE_ARN,
        Policy("the trust policy", policy(trust)),
        (Policy("inline policy p", policy(*statements)),),
        limit,
        **more,
    )


def target(key=MANAGED, arn=PARAMETER, **more):
    return Target(arn, "it", key, **{"tags": {}, **more})


def key(key_policy=None, *grants, **more):
    return Key(
        "alias/shop", **{"arn": KEY_ARN, "state": "Enabled", "policy": key_policy or to(ROOT), "grants": grants, **more}
    )


def judged(who, what):
    return judge(who, what, HOME, datetime(2030, 1, 1, tzinfo=UTC))


READ, CLOSED = allow(["ssm:*", "secretsmanager:*"]), to(HOME.role_arn("admin"))
SUBSET, EQUALS = "EncryptionContextSubset", "EncryptionContextEquals"
NOT_PRINCIPAL = Policy("p", policy(allow(Principal="*"), deny(NotPrincipal={"AWS": [ROOT, ROLE_ARN]})))
CASES = {
    "a grant": (role(READ), target(key(CLOSED, Grant(ROLE_ARN, ("Decrypt",)))), "allow"),
    "another's grant": (role(READ), target(key(CLOSED, Grant(ROLE_ARN + "2", ("Decrypt",)))), "deny"),
    "a grant to encrypt": (role(READ), target(key(CLOSED, Grant(ROLE_ARN, ("Encrypt",)))), "deny"),
    "a grant for this context": (
        role(READ),
        target(key(CLOSED, Grant(ROLE_ARN, ("Decrypt",), {EQUALS: {"PARAMETER_ARN": PARAMETER}}))),
        "allow",
    ),
    "a grant for another": (
        role(READ),
        target(key(CLOSED, Grant(ROLE_ARN, ("Decrypt",), {SUBSET: {"PARAMETER_ARN": "x"}}))),
        "deny",
    ),
    "a grant and a silent boundary": (
        role(READ, boundary=READ),
        target(key(CLOSED, Grant(ROLE_ARN, ("Decrypt",)))),
        "unknown",
    ),
    "a grant and a Deny": (role(READ, deny("kms:*")), target(key(CLOSED, Grant(ROLE_ARN, ("Decrypt",)))), "deny"),
    "unreadable grants": (role(READ), target(replace(key(), grants=None)), "unknown"),
    "unreadable grants, not needed": (role(allow()), target(replace(key(), grants=None)), "allow"),
    "unreadable key policy": (role(allow()), target(Key("k", KEY_ARN)), "unknown"),
    "unreadable key, no read": (role(allow("kms:*")), target(Key("k")), "deny"),
    "unreadable role": (Role.unreadable(ROLE_ARN), target(), "unknown"),
    "a Deny on a key that may be ours": (role(READ, deny("kms:*", KEY_ARN)), target(), "unknown"),
    "a Deny that can't be on a key": (role(READ, deny("*", "arn:aws:s3:::b")), target(), "allow"),
    "disabled key": (role(allow()), target(key(state="Disabled")), "deny"),
    "key pending deletion": (role(allow()), target(key(state="PendingDeletion")), "deny"),
    "key updating": (role(allow()), target(key(state="Updating")), "allow"),
    "key statement without Resource": (
        role(allow()),
        target(key(Policy("p", policy({"Effect": "Allow", "Action": "*", "Principal": "*"})))),
        "deny",
    ),
    "plain String": (role(READ, deny("kms:*")), target(None), "allow"),
    "older version, maybe another key": (role(READ), target(key(), older_version=True), "unknown"),
    "older version, any key denied": (role(READ, deny("kms:*")), target(key(), older_version=True), "deny"),
    "deleted secret": (role(READ), target(arn=SECRET, deleted=True), "deny"),
    "other account, both sides": (role(allow()), target(key(arn=FAR_KEY), FAR_SECRET, policy=to(ROOT)), "allow"),
    "other account, no secret policy": (role(allow()), target(key(arn=FAR_KEY), FAR_SECRET), "deny"),
    "other account, their side only": (
        role(READ),
        target(key(to(ROLE_ARN), arn=FAR_KEY), FAR_SECRET, policy=to("*")),
        "deny",
    ),
    "other account, managed key": (role(allow()), target(MANAGED, FAR_SECRET, policy=to(ROOT)), "deny"),
    "other account, unreadable key": (role(allow()), target(Key("k", FAR_KEY), FAR_SECRET, policy=to(ROOT)), "unknown"),
    "NotPrincipal that omits the session": (role(READ), target(arn=SECRET, policy=NOT_PRINCIPAL), "unknown"),
    "NotPrincipal and a boundary": (role(READ, boundary=allow()), target(arn=SECRET, policy=NOT_PRINCIPAL), "deny"),
    "a star across fields": (role(allow(resource="arn:aws:ssm:*:parameter/shop/db")), target(), "unknown"),
    "a short ARN": (role(allow(resource="arn:aws:ssm:us-east-1:123456789012")), target(), "allow"),
    "a short ARN with a star": (role(allow(resource="arn:aws:ssm:*:123456789012")), target(), "allow"),
    "a short ARN of another account": (role(allow(resource="arn:aws:ssm:us-east-1:999999999999")), target(), "deny"),
    "a short ARN cut inside a field": (role(allow(resource="arn:aws:ssm:us-east")), target(), "deny"),
    "a short ARN in a Deny": (role(READ, deny(resource="arn:aws:ssm")), target(), "deny"),
    "a short ARN in NotResource": (
        role(READ, {"Effect": "Deny", "Action": "ssm:*", "NotResource": "arn:aws:ssm"}),
        target(),
        "allow",
    ),
    "a short ARN in a boundary": (role(READ, boundary=allow(resource="arn:aws:ssm")), target(), "allow"),
    "a short ARN in a key policy": (role(allow()), target(key(to(ROOT, Resource="arn:aws:kms"))), "unknown"),
    "a literal star": (role(allow(resource=PARAMETER[:-2] + "${*}")), target(), "deny"),
    "an unresolved intrinsic": (role(allow(resource={"Ref": "X"})), target(), "unknown"),
    "trust for a list": (
        role(READ, trust={**ECS_TRUST, "Principal": {"Service": ["a", "ecs-tasks.amazonaws.com"]}}),
        target(),
        "allow",
    ),
    "trust for ecs, not ecs-tasks": (
        role(READ, trust={**ECS_TRUST, "Principal": {"Service": "ecs.amazonaws.com"}}),
        target(),
        "deny",
    ),
    "trust for this account": (
        role(READ, trust={**ECS_TRUST, "Condition": {"ArnLike": {"aws:SourceArn": HOME.arn("ecs", "*")}}}),
        target(),
        "allow",
    ),
    "trust for one cluster": (
        role(READ, trust={**ECS_TRUST, "Condition": {"ArnLike": {"aws:SourceArn": HOME.arn("ecs", "task/a/*")}}}),
        target(),
        "unknown",
    ),
    "trust for another account": (
        role(READ, trust={**ECS_TRUST, "Condition": {"StringEquals": {"aws:SourceAccount": "9"}}}),
        target(),
        "deny",
    ),
}


@pytest.mark.parametrize(("who", "what", "verdict"), CASES.values(), ids=CASES)
def test_verdict(who, what, verdict):
    assert judged(who, what).verdict == verdict


@pytest.mark.parametrize(
    ("operator", "name", "value", "verdict"),
    [
        ("DateLessThan", "aws:CurrentTime", "2029-01-01T00:00:00Z", "deny"),
        ("DateGreaterThanEquals", "aws:EpochTime", 1, "allow"),
        ("DateEquals", "aws:CurrentTime", "soon", "unknown"),
        ("NumericLessThan", "aws:PrincipalTag/level", 10, "allow"),
        ("NumericNotEquals", "aws:PrincipalTag/level", "3.0", "deny"),
        ("StringNotEqualsIgnoreCase", "aws:PrincipalType", "assumedrole", "deny"),
        ("StringLike", "aws:userid", "AROAEXEC:*", "allow"),
        ("StringNotLike", "aws:PrincipalTag/absent", "*", "allow"),
        ("StringNotEquals", "aws:PrincipalTag/level", "${aws:PrincipalTag/absent}", "allow"),
        ("ForAnyValue:StringNotEquals", "aws:TagKeys", "a", "deny"),
        ("ForAllValues:StringEquals", "aws:TagKeys", "a", "allow"),
        ("Bool", "aws:MultiFactorAuthPresent", False, "unknown"),
        ("Bool", "aws:MultiFactorAuthPresent", True, "deny"),
        ("IpAddress", "aws:PrincipalTag/ip", "10.0.0.0/8", "allow"),
        ("StringSounds", "aws:PrincipalType", "x", "unknown"),
        ("StringEquals", "aws:NewKey", "x", "unknown"),
    ],
)
def test_operator(operator, name, value, verdict):
    who = role(
        allow("ssm:*", Condition={operator: {name: value}}), tags={"level": "3", "ip": "10.1.1.1"}, id="AROAEXEC"
    )

    assert judged(who, target()).verdict == verdict


@pytest.mark.parametrize(
    ("who", "what", "expected"),
    [
        (role(allow("ssm:GetParameter")), target(), "allows ssm:GetParameter, but ECS calls ssm:GetParameters"),
        (role(allow(resource=PARAMETER.replace("r/s", "r//s"))), target(), "a doubled slash"),
        (role(allow(resource=PARAMETER.replace("r/s", "rs"))), target(), "lacks the slash"),
        (role(allow(resource=PARAMETER.replace("us-east-1", "eu-west-1"))), target(), "the region is us-east-1"),
        (role(allow(resource=PARAMETER.replace("1234", "9999"))), target(), "the account is 123456789012"),
        (role(allow(resource=PARAMETER.replace("shop", "Shop"))), target(), "differs in case"),
        (role(allow(resource=SECRET[:-7])), target(arn=SECRET), "six-character suffix"),
        (
            role(READ, allow("kms:Decrypt", HOME.arn("kms", "alias/shop"))),
            target(key()),
            "an alias as Resource never matches",
        ),
        (
            role(allow(), boundary=READ),
            target(key()),
            "The permissions boundary b doesn't allow kms:Decrypt on alias/shop",
        ),
        (role(allow()), target(key(CLOSED)), "nor delegates that to its account. Add to the key policy"),
        (role(allow(Condition={"StringEquals": {"aws:ResourceTag/env": "prod"}})), target(), "that tag is missing"),
        (
            role(READ, deny(Sid="Guard")),
            target(),
            f"Statement Guard of inline policy p denies ssm:GetParameters on {PARAMETER}",
        ),
        (
            role(READ),
            target(key()),
            f'Add to the role:\n  {{"Effect": "Allow", "Action": "kms:Decrypt", "Resource": "{KEY_ARN}"}}',
        ),
    ],
)
def test_explanation(who, what, expected):
    assert expected in str(judged(who, what))


@pytest.mark.parametrize(
    ("trusted", "verdict"), [(HOME.role_arn("provider"), "allow"), (ROOT, "deny"), ("AROADELETED", "deny")]
)
def test_the_provider_must_be_named_since_it_has_no_right_of_its_own_to_assume(trusted, verdict):
    who = role(trust={**ECS_TRUST, "Principal": {"AWS": trusted}})

    assert judge_trust(who, HOME, HOME.role_arn("provider")).verdict == verdict
