"""Each kind of thing that can be pinned. The source changes before the task starts, so that only a pin passes."""

import gzip
import hashlib
import json
import secrets

from pinned_secrets._internal.aws import ecr, ecs, kms
from pinned_secrets._internal.aws.errors import AwsError
from pinned_secrets._internal.model.images import ecr_image
from pinned_secrets._internal.model.references import Parameter
from pinned_secrets._internal.stored import ciphertext
from tests.live import templates
from tests.live.observe import Row, existing, role_tries, snapshots_of, task_receives
from tests.live.sandbox import LISTING_SECONDS
from tests.live.stacks import succeeded
from tests.live.templates import ACCOUNT, allow, pinned, pinning_all, referring, role, secure

_OCI = "application/vnd.oci.image"


def secrets_manager(box):
    """A JSON key of a Secrets Manager secret stays pinned."""
    stack, arn = box.stack("json"), box.secret("json")
    box.secret_version(arn, "json:1")
    written = pinning_all(box, stack, f"{arn}:password::", [allow("secretsmanager:GetSecretValue", arn)])
    revision = succeeded(stack.deploy(written))["Revision"]
    box.secret_version(arn, "json:2")

    yield Row("A JSON key in Secrets Manager, after a rotation", "json:1", task_receives(box, revision))


def joined_value(box):
    """Two references inside text stay pinned."""
    stack, user, password = box.stack("joined"), secrets.token_hex(8), secrets.token_hex(8)
    text = f"db://{secure(box.parameter('user', user))}:{secure(box.parameter('password', password))}@host"
    box.labels[f"db://{user}:{password}@host"] = "user:1 and password:1"
    revision = succeeded(stack.deploy(referring(box, stack, text)))["Revision"]
    box.parameter("password")

    yield Row("Two references inside text, after a rotation", "user:1 and password:1", task_receives(box, revision))


def advanced_tier(box):
    """A value over 4 KB stays pinned."""
    stack, first = box.stack("large"), box.parameter("large", secrets.token_hex(3000), Tier="Advanced")
    revision = succeeded(stack.deploy(pinned(box, stack, first)))["Revision"]
    box.parameter("large", Tier="Advanced")

    yield Row("A value of 6,000 bytes, after a rotation", "large:1", task_receives(box, revision))


def exact_grant(box):
    """Does a right to a parameter's exact ARN cover a read of `name:1`? If not, such a role can't pin a version."""
    stack, first = box.stack("exact"), box.parameter("exact")
    rights = [allow("ssm:GetParameters", box.parameter_arn(box.path("exact")))]
    box.parameter("exact")
    revision = succeeded(stack.deploy(pinned(box, stack, first, rights)))["Revision"]

    yield Row("An older version, for a role that may read one exact ARN", "exact:1", task_receives(box, revision))


def declared(box):
    """A generated secret and an encrypted one each reach the task, and go with their stack."""
    stack, name = box.stack("declared"), box.path("declared/key")

    def deploy(**properties):
        written = referring(box, stack, {"Fn::Sub": secure("${Key}")})
        written["Resources"]["Key"] = {
            "Type": "PinnedSecrets::SecureString",
            "Properties": {"Name": name, **properties},
        }
        return succeeded(stack.deploy(written))["Revision"]

    generated = deploy(Generate={"Length": 40})
    stored = box.aws.call("ssm:GetParameter", Name=name, WithDecryption=True)["Parameter"]["Value"]
    parameter, value = Parameter(box.home, name), secrets.token_hex(16)
    box.labels |= {stored: "the generated value", value: "the encrypted value"}
    blob = kms.encrypt(box.aws, box.provider["EncryptionKeyArn"], value.encode(), ciphertext.context(parameter))
    encrypted = deploy(Encrypted=ciphertext.pack(blob, parameter))

    yield Row("A declared secret's first revision gets", "the generated value", task_receives(box, generated))
    yield Row("Its second revision gets", "the encrypted value", task_receives(box, encrypted))
    names = {name, *snapshots_of(box, generated, encrypted)}
    yield Row("The parameter and its snapshots that exist", "3 of 3", existing(box, names))
    succeeded(stack.delete())
    yield Row("Those left after that stack is deleted", "0 of 3", existing(box, names, patience=LISTING_SECONDS))


def images(box):
    """`PinImages` registers a digest, and follows a moved tag at the next deploy.

    It asks whether `BatchGetImage` gives a multi-platform image's index, whether `GetDownloadUrlForLayer` checks the
    right before it looks for the layer, and what ECR answers for an archived image. The images hold no program, so no
    task is started.
    """
    stack, repository = box.stack("images"), box.repository("images")
    uri, arn = repository["repositoryUri"], repository["repositoryArn"]
    image, indexes = ecr_image(f"{uri}:live"), {}
    rights = [allow("ecr:GetAuthorizationToken", "*"), allow(["ecr:BatchGetImage", "ecr:GetDownloadUrlForLayer"], arn)]
    written = {
        "Transform": box.macro,
        "Metadata": {"PinnedSecrets": {"PinImages": True}},
        **templates.task(box, stack.name, rights, Image=f"{uri}:live"),
    }

    def registered():
        named = ecs.describe(box.aws, succeeded(stack.deploy(written))["Revision"]).images["main"]
        return indexes.get(named.removeprefix(f"{uri}@"), named)

    indexes[first := _push(box, image.repository.name)] = "the first index"
    found = ecr.digests(box.aws, [image])[image]
    yield Row("BatchGetImage on a multi-platform image gives", "the first index", indexes.get(found, str(found)))
    yield Row("PinImages registers", "the first index", registered())
    indexes[_push(box, image.repository.name)] = "the second index"
    yield Row("After the tag has moved, the same template registers", "the second index", registered())

    def ask(aws):
        ecr.ask_for_layer(aws, image.repository, first)

    pair = templates.roles(With=role(ACCOUNT, *rights), Without=role(ACCOUNT, allow("ecr:BatchGetImage", arn)))
    roles = succeeded(box.stack("pullers").deploy(pair))
    what = "GetDownloadUrlForLayer for a digest that is no layer's"
    yield Row(f"{what}, with the right", "allowed", role_tries(box, roles["With"], ask))
    yield Row(f"{what}, without it", "refused by IAM", role_tries(box, roles["Without"], ask))
    yield Row("BatchGetImage on an archived image gives", None, _when_archived(box, ecr_image(f"{uri}@{first}")))


def _when_archived(box, image):
    request = {"repositoryName": image.repository.name, "imageId": {"imageDigest": image.digest}}
    try:
        box.aws.call("ecr:UpdateImageStorageClass", **request, targetStorageClass="ARCHIVE")
    except AwsError as error:
        return f"no answer, since it can't be archived: {error.code}"
    return str(ecr.digests(box.aws, [image])[image] or "a missing image")


def _push(box, repository):
    """Puts a new index of one image under the tag `live`. The digest that it returns is worked out here, not by ECR."""

    def call(action, **request):
        return box.aws.call(f"ecr:{action}", repositoryName=repository, **request)

    def described(kind, data):
        return {"mediaType": f"{_OCI}.{kind}", "size": len(data), "digest": _digest(data)}

    def blob(kind, data):
        upload = call("InitiateLayerUpload")["uploadId"]
        call("UploadLayerPart", uploadId=upload, partFirstByte=0, partLastByte=len(data) - 1, layerPartBlob=data)
        call("CompleteLayerUpload", uploadId=upload, layerDigests=[_digest(data)])
        return described(kind, data)

    def manifest(kind, fields, **request):
        text = json.dumps({"schemaVersion": 2, "mediaType": f"{_OCI}.{kind}", **fields})
        call("PutImage", imageManifest=text, imageManifestMediaType=f"{_OCI}.{kind}", **request)
        return described(kind, text.encode())

    layer, platform = secrets.token_bytes(32), {"architecture": "amd64", "os": "linux"}
    config = json.dumps({**platform, "rootfs": {"type": "layers", "diff_ids": [_digest(layer)]}}).encode()
    parts = {"config": blob("config.v1+json", config), "layers": [blob("layer.v1.tar+gzip", gzip.compress(layer))]}
    child = manifest("manifest.v1+json", parts)
    return manifest("index.v1+json", {"manifests": [{**child, "platform": platform}]}, imageTag="live")["digest"]


def _digest(data):
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


CHECKS = (secrets_manager, joined_value, advanced_tier, exact_grant, declared, images)
