"""`template.yaml` made ready to deploy: its code in S3, and no transform."""

import copy
from collections.abc import Callable, Iterable
from types import SimpleNamespace
from typing import Any

from pinned_secrets_tools._internal.provider.archives import Archive

_ARTIFACT_PARAMETERS = {
    "ArtifactBucket": {
        "Type": "String",
        "MinLength": 3,
        "Description": "The bucket that holds the archives. Lambda needs it in the stack's own region.",
    },
    "ArtifactBucketPerRegion": {
        "Type": "String",
        "Default": "false",
        "AllowedValues": ["true", "false"],
        "Description": "Whether to add a hyphen and the region to ArtifactBucket, as a StackSet needs.",
    },
    "ArtifactPrefix": {
        "Type": "String",
        "Default": "",
        "AllowedPattern": "|[^/].*/",
        "Description": "The archives' folder in the bucket, ending in a slash.",
    },
}


def for_bucket(template: dict[str, Any], archives: Iterable[Archive], bucket: str) -> dict[str, Any]:
    return _transformed(located(template, archives, lambda name: {"Bucket": bucket, "Key": name}))


def for_any_bucket(template: dict[str, Any], archives: Iterable[Archive]) -> dict[str, Any]:
    """It gains parameters that say where the archives are."""
    bucket = {"Fn::If": ["BucketPerRegion", {"Fn::Sub": "${ArtifactBucket}-${AWS::Region}"}, {"Ref": "ArtifactBucket"}]}
    result = located(
        template, archives, lambda name: {"Bucket": bucket, "Key": {"Fn::Sub": "${ArtifactPrefix}" + name}}
    )
    result["Parameters"] |= _ARTIFACT_PARAMETERS
    result["Conditions"]["BucketPerRegion"] = {"Fn::Equals": [{"Ref": "ArtifactBucketPerRegion"}, "true"]}
    return _transformed(result)


def located(template: dict[str, Any], archives: Iterable[Archive], place: Callable[[str], Any]) -> dict[str, Any]:
    """Still a SAM template. `place` gives the S3 location of an archive's name."""
    result = copy.deepcopy(template)
    for archive in archives:
        result["Resources"][archive.logical_id]["Properties"][archive.uri_property] = place(archive.name)
    return result


def _transformed(template: dict[str, Any]) -> dict[str, Any]:
    """By the library that CloudFormation runs as the SAM transform, so that both routes make the same resources."""
    from samtranslator.parser.parser import Parser  # Slow to import, and the demo does without.
    from samtranslator.translator.translator import Translator

    # It insists on a region, but uses one only in roles and event sources that it makes, and we ask for none.
    translator = Translator(None, Parser(), boto_session=SimpleNamespace(region_name="us-east-1"))
    result = dict(translator.translate(template, parameter_values={}))
    translator.metrics.publish()  # They go nowhere, but it prints a warning if they are left.
    return result
