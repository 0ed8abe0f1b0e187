"""What the emulator lacks and the live suite needs: Fargate and IAM's refusals."""

import json
import os
import subprocess
from types import SimpleNamespace

from botocore.exceptions import ClientError

from pinned_secrets._internal.aws import ecs, ssm
from pinned_secrets._internal.aws.session import Aws, named_session
from pinned_secrets_tools._internal.demo import agent
from tests.live.observe import assumed
from tests.support.iam.evaluator import Identity, Request, decide
from tests.support.iam.guard import refusal


class StandIns:
    """Hooks on the suite's session. A test breaks something by putting a function in `before` or `after`."""

    def __init__(self, aws):
        self.before, self.after = {}, {}
        """By operation: a function that edits the request, and one that edits the reply."""
        self.session = named_session(None, aws.region)
        self.iam = Iam(aws)
        self._fargate = Fargate(Aws(self.session, aws.region, aws.clock))
        self.session.events.register("before-parameter-build", self._prepare)
        self.session.events.register("before-call", self._answer)
        self.session.events.register("after-call", self._edit)

    def _prepare(self, params, model, context, **_):
        if model.name in self.before:
            self.before[model.name](params)
        context.update(given=params)

    def _answer(self, model, context, request_signer, **_):
        action = f"{model.service_model.service_name}:{model.name}"
        self.iam.authorise(request_signer._credentials.access_key, action, context["given"])
        reply = self._fargate.answer(model.name, context["given"])
        return None if reply is None else (SimpleNamespace(status_code=200), reply)

    def _edit(self, parsed, model, context, **_):
        if model.name == "AssumeRole" and "Credentials" in parsed:
            self.iam.sessions[parsed["Credentials"]["AccessKeyId"]] = context["given"]["RoleArn"]
        if model.name in self.after:
            self.after[model.name](parsed)


class Fargate:
    """A shell runs each task, with what the agent model fetches as the execution role."""

    def __init__(self, aws):
        self._aws, self._tasks, self._streams = aws, {}, {}

    def answer(self, operation, given):
        match operation:
            case "RunTask":
                return {"tasks": [self._run(given["taskDefinition"])]}
            case "DescribeTasks" if given["tasks"][0] in self._tasks:
                return {"tasks": [self._tasks[arn] for arn in given["tasks"]]}
            case "GetLogEvents":
                return {"events": [{"message": self._streams[given["logGroupName"], given["logStreamName"]]}]}
        return None

    def _run(self, revision):
        definition = ecs.describe(self._aws, revision).definition
        (container,) = definition["containerDefinitions"]
        assert not container.get("environment"), "the emulator resolved a reference that AWS would have refused"
        number = len(self._tasks)
        task = self._tasks[f"task/{number}"] = {"taskArn": f"task/{number}", "lastStatus": "STOPPED"}
        role = assumed(self._aws, definition["executionRoleArn"])
        try:
            variables = agent.launch(role.client, revision)[container["name"]]
        except (agent.LaunchFailed, ClientError) as error:
            task.update(containers=[{}], stoppedReason=str(error))
            return task
        result = subprocess.run(container["command"], env=os.environ | variables, capture_output=True, text=True)
        options = container["logConfiguration"]["options"]
        stream = f"{options['awslogs-stream-prefix']}/{container['name']}/{number}"
        self._streams[options["awslogs-group"], stream] = result.stdout
        task.update(containers=[{"exitCode": result.returncode}])
        return task


class Iam:
    """Puts an assumed role's calls to the independent evaluator, with the policies that the emulator holds."""

    def __init__(self, aws):
        self._aws, self.sessions, self.enforced = aws, {}, True

    def authorise(self, access_key, action, given):
        if not (self.enforced and (role := self.sessions.get(access_key))):
            return
        for request in self._requests(action, given):
            if decide(self._identity(role), request) != "Allowed":
                raise refusal(message=f"User: {role} is not authorized to perform: {request.action}")

    def _requests(self, action, given):
        place = f"{self._aws.region}:{'0' * 12}"
        if action.startswith("ssm:"):
            for name in given.get("Names") or [given.get("Name") or given["Path"]]:
                arn = f"arn:aws:ssm:{place}:parameter{name.partition(':')[0]}"
                yield Request(action, arn)
                yield from self._decryption(arn) if given.get("WithDecryption") else ()
        elif action == "secretsmanager:GetSecretValue":
            selectors = {f"secretsmanager:{key}": given[key] for key in ("VersionStage", "VersionId") if key in given}
            yield Request(action, given["SecretId"], selectors)
        elif action.startswith("ecr:"):
            yield Request(action, f"arn:aws:ecr:{place}:repository/{given['repositoryName']}")
        elif action == "lambda:Invoke":
            yield Request("lambda:InvokeFunction", given["FunctionName"])

    def _decryption(self, arn):
        context = {
            "kms:ViaService": f"ssm.{self._aws.region}.amazonaws.com",
            "kms:EncryptionContext:PARAMETER_ARN": arn,
        }
        for found in ssm.search(self._aws, "Equals", [arn.partition(":parameter")[2]]):
            if found.key.startswith("arn:"):
                policy = self._aws.call("kms:GetKeyPolicy", KeyId=found.key, PolicyName="default")["Policy"]
                yield Request("kms:Decrypt", found.key, context, json.loads(policy))

    def _identity(self, arn):
        def call(operation, **request):
            return self._aws.call(f"iam:{operation}", RoleName=arn.rpartition("/")[2], **request)

        role = call("GetRole")["Role"]
        inline = (call("GetRolePolicy", PolicyName=name) for name in call("ListRolePolicies")["PolicyNames"])
        attached = (self._managed(each["PolicyArn"]) for each in call("ListAttachedRolePolicies")["AttachedPolicies"])
        boundary = role.get("PermissionsBoundary", {}).get("PermissionsBoundaryArn")
        return Identity(
            arn,
            policies=(*(each["PolicyDocument"] for each in inline), *attached),
            boundary=boundary and self._managed(boundary),
            tags={tag["Key"]: tag["Value"] for tag in role.get("Tags", ())},
        )

    def _managed(self, arn):
        version = self._aws.call("iam:GetPolicy", PolicyArn=arn)["Policy"]["DefaultVersionId"]
        return self._aws.call("iam:GetPolicyVersion", PolicyArn=arn, VersionId=version)["PolicyVersion"]["Document"]
