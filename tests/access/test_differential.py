"""The analysis against the independent evaluator, on made-up policies. Our allow and our deny are never contradicted.

The policies leave out what the evaluator gets wrong or AWS doesn't document: variables under version 2008, a variable
in NotResource or under a negated operator, a short ARN in NotResource, NotPrincipal, ForAnyValue with IfExists, and a
key's statement without Resource.
"""

import json
import os
import random
from collections import Counter
from datetime import UTC, datetime

from pinned_secrets._internal.access import Key, Policy, Role, Target, judge_read
from tests.support.account import HOME, policy
from tests.support.iam.evaluator import Identity, Request, decide, needs_evaluator

pytestmark = needs_evaluator

CASES = int(os.environ.get("DIFFERENTIAL_CASES", "1500"))
NOW = datetime(2030, 1, 1, tzinfo=UTC)
ROLE, FAR = HOME.role_arn("app/exec"), "999999999999"
PRINCIPALS = ["*", ROLE, HOME.role_arn("other"), HOME.account, f"arn:aws:iam::{HOME.account}:root", FAR]
ACTIONS = [
    *("*", "ssm:*", "ssm:GetParameters", "SSM:getparameter?", "ssm:GetParameter", "s3:*"),
    *("secretsmanager:Get*", "secretsmanager:*", "kms:Decrypt", "kms:*", "kms:De*", "kms:Encrypt"),
]
TEXTS = {
    "aws:PrincipalTag/team": ["shop", "Shop", "sh*", "s?op", "billing", "${aws:ResourceTag/team}"],
    "aws:ResourceTag/team": ["shop", "billing", "*", "${aws:PrincipalTag/team}", "${aws:PrincipalTag/none, 'shop'}"],
    "secretsmanager:ResourceTag/team": ["shop", "billing"],
    "aws:PrincipalAccount": [HOME.account, FAR],
    "aws:ResourceAccount": [HOME.account, FAR, "${aws:PrincipalAccount}"],
    "aws:RequestedRegion": ["us-east-1", "eu-*", "us-*"],
    "kms:ViaService": ["ssm.us-east-1.amazonaws.com", "secretsmanager.*.amazonaws.com", "ssm.*"],
    "kms:CallerAccount": [HOME.account, FAR],
    "kms:EncryptionContext:PARAMETER_ARN": ["*/shop/*", "*/billing/*", HOME.arn("ssm", "parameter/shop/db")],
    "secretsmanager:VersionStage": ["AWSCURRENT", "AWSPREVIOUS"],
}
LISTS = {"kms:EncryptionContextKeys": ["PARAMETER_ARN", "Secret*", "SecretARN"], "aws:TagKeys": ["team"]}
ARNS = {"aws:PrincipalArn": [ROLE, "arn:aws:iam::*:role/app/*", "arn:aws:iam::*:role/exec", "arn:*:iam::*:*"]}
NUMBERS = {"aws:PrincipalTag/level": ["2", "3", "4"]}
STRING_OPERATORS = [f"String{no}{how}" for no in ("", "Not") for how in ("Equals", "Like", "EqualsIgnoreCase")]
CONDITIONS = [
    ([each + suffix for each in STRING_OPERATORS for suffix in ("", "", "IfExists")], TEXTS),
    ([each + suffix for each in STRING_OPERATORS for suffix in ("", "", "IfExists")], TEXTS),
    ([f"{many}:{each}" for many in ("ForAnyValue", "ForAllValues") for each in STRING_OPERATORS], LISTS),
    (["ArnEquals", "ArnLike", "ArnNotEquals", "ArnNotLike"], ARNS),
    (["NumericEquals", "NumericNotEquals", "NumericLessThan", "NumericGreaterThanEqualsIfExists"], NUMBERS),
    (["DateLessThan", "DateGreaterThan"], {"aws:CurrentTime": ["2029-01-01T00:00:00Z", "2031-01-01T00:00:00Z"]}),
    (["Bool", "BoolIfExists"], {key: ["true", "false"] for key in ("aws:SecureTransport", "aws:ViaAWSService")}),
    (["Null"], {key: ["true", "false"] for key in TEXTS}),
]


class Case:
    """A role, a secret and its key, with policies drawn at random."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        pick = self.random.choice
        self.service = pick(["ssm", "secretsmanager"])
        secret = self.service == "secretsmanager"
        owner = pick([HOME.account, HOME.account, FAR]) if secret else HOME.account
        name = "secret:shop/db-AbCdEf" if secret else "parameter/shop/db"
        self.arn, self.key = f"arn:aws:{self.service}:us-east-1:{owner}:{name}", f"arn:aws:kms:us-east-1:{owner}:key/1"
        self.stage = pick(["", "AWSCURRENT", "AWSPREVIOUS"]) if secret else ""
        self.role_tags, self.tags, self.key_tags = (
            pick([{}, {"team": "shop", "level": "3"}, {"team": "billing"}]) for _ in range(3)
        )
        self.policies = [self.document() for _ in range(pick([1, 2]))]
        self.boundary = self.document() if self.sometimes(0.25) else None
        self.policy = self.document(principals=True) if secret and self.sometimes(0.6) else None
        self.key_policy = self.document(principals=True) if self.sometimes(0.6) else None

    def sometimes(self, chance):
        return self.random.random() < chance

    def some(self, options):
        return self.random.sample(options, min(len(options), self.random.choice([1, 1, 2, 3])))

    def document(self, principals=False):
        return policy(*(self.statement(principals) for _ in range(self.random.randint(1, 3))))

    def statement(self, principals):
        found = {"Effect": "Deny" if self.sometimes(0.15) else "Allow"}
        found["NotAction" if self.sometimes(0.1) else "Action"] = self.some(ACTIONS) if self.sometimes(0.6) else "*"
        negated = self.sometimes(0.15)
        named = self.some(self.resources(negated)) if negated or self.sometimes(0.5) else "*"
        found["NotResource" if negated else "Resource"] = named
        if principals:
            found["Principal"] = {"AWS": self.some(PRINCIPALS)}
        for _ in range(self.random.choice([0, 0, 1, 1, 2])):
            operators, keys = self.random.choice(CONDITIONS)
            operator, key = self.random.choice(operators), self.random.choice(list(keys))
            options = [each for each in keys[key] if "Not" not in operator or "$" not in each]
            values = self.some(options)[: 1 if operator.startswith(("Null", "Bool")) else None]
            found.setdefault("Condition", {}).setdefault(operator, {})[key] = values
        return found

    def resources(self, negated):
        arn, fields = self.arn, self.arn.split(":")
        found = [
            *(arn, self.key, arn[:-1], arn[:-1] + "?", arn[:-2] + "*", arn + "*", arn.replace("shop", "Shop")),
            *(arn.replace("us-east-1", each) for each in ("*", "eu-west-1", "us-*", "")),
            *(":".join(fields[:count]) + end for count in (3, 4, 5) for end in ("", ":*")),
            *("arn:aws:kms:*:*:key/*", "arn:aws:kms:us-east-1", "arn:aws:kms:*:*:alias/shop", "arn:aws:*:*:*:*"),
            arn.replace("shop", "${aws:PrincipalTag/team}"),
        ]
        return [each for each in found if not negated or (each.count(":") >= 5 and "$" not in each)]

    def ours(self):
        boundary = self.boundary and Policy("boundary", self.boundary)
        policies = tuple(Policy("policy", each) for each in self.policies)
        role = Role(ROLE, Policy("trust", None), policies, boundary, self.role_tags)
        key_policy = Policy("key policy", self.key_policy)
        key = self.key_policy and Key(
            "key", self.key, state="Enabled", policy=key_policy, grants=(), tags=self.key_tags
        )
        own = self.policy and Policy("its policy", self.policy)
        return judge_read(role, Target(self.arn, "it", key, own, self.tags, version_stage=self.stage), NOW).verdict

    def theirs(self):
        role = Identity(ROLE, self.policies, self.boundary, tags=self.role_tags)
        common = {"aws:RequestedRegion": "us-east-1", "aws:CurrentTime": "2030-01-01T00:00:00Z"}
        context = {f"{each}:ResourceTag/{key}": self.tags[key] for each in ("aws", self.service) for key in self.tags}
        if self.service == "ssm":
            action, encryption = "ssm:GetParameters", {"PARAMETER_ARN": self.arn}
        else:
            action, encryption = "secretsmanager:GetSecretValue", {"SecretARN": self.arn, "SecretVersionId": "1"}
            context |= {"secretsmanager:VersionStage": self.stage} if self.stage else {}
        requests = [Request(action, self.arn, common | context, self.policy)]
        if self.key_policy:
            context = {
                "aws:ViaAWSService": "true",
                "kms:ViaService": f"{self.service}.us-east-1.amazonaws.com",
                "kms:EncryptionContextKeys": list(encryption),
                **{f"kms:EncryptionContext:{key}": value for key, value in encryption.items()},
                **{f"aws:ResourceTag/{key}": value for key, value in self.key_tags.items()},
            }
            requests.append(Request("kms:Decrypt", self.key, common | context, self.key_policy))
        return "allow" if all(decide(role, each) == "Allowed" for each in requests) else "deny"

    def __str__(self):
        return json.dumps({key: value for key, value in vars(self).items() if key != "random"})


def test_the_evaluator_never_contradicts_a_verdict():
    verdicts = Counter()
    for seed in range(CASES):
        case = Case(seed)
        ours = case.ours()
        verdicts[ours] += 1
        assert ours in ("unknown", case.theirs()), f"seed {seed}: {case}"

    assert min(verdicts["allow"], verdicts["deny"]) > CASES / 10 > verdicts["unknown"], verdicts
