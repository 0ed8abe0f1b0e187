"""Work that botocore and moto would repeat for every test, done once for the process. No answer changes."""

import contextlib
import functools
import logging
from unittest import mock

import botocore.client
import botocore.errorfactory
import botocore.hooks
import botocore.httpsession
import botocore.loaders
import botocore.regions
import botocore.session
import moto.backend_index
import moto.core.responses
import moto.kms.models
from moto import mock_aws

_LOADER = botocore.loaders.Loader()
_EXCEPTIONS = botocore.errorfactory.ClientExceptionsFactory()


def take():
    """Patches private parts of both libraries, whose versions the lock file holds."""
    creator = botocore.client.ClientCreator
    _once(creator, "_load_service_model", lambda _, service, version=None: (service, version))
    _once(creator, "_create_client_class", lambda _, service, model: model)
    _once(botocore.regions, "EndpointProvider", lambda ruleset_data, **_: id(ruleset_data))
    _once(botocore.httpsession.URLLib3Session, "_get_ssl_context", lambda _: None)
    _once(botocore.hooks.EventAliaser, "_alias_event_name", lambda _, name: name)
    _once(moto.core.responses, "method_names_from_class", lambda owner: owner)
    logging.getLogger("botocore.hooks").setLevel(logging.INFO)  # At DEBUG it names each handler of each event.
    # moto gives even a symmetric key an RSA pair, which it never uses.
    _once(moto.kms.models, "generate_private_key", lambda spec: spec if spec == "SYMMETRIC_DEFAULT" else object())


def botocore_session():
    """It shares the parsed API models with all the others."""
    session = botocore.session.get_session()
    session.register_component("data_loader", _LOADER)
    session._register_internal_component("exceptions_factory", _EXCEPTIONS)
    return session


def reuse_clients(session):
    """The product asks for new clients at each invocation. Register the session's hooks first: a client copies them."""
    session.client = functools.cache(session.client)


@contextlib.contextmanager
def mocked_aws():
    """`mock_aws`, without its thousands of routes for the `requests` library. Its catch-all for AWS's hosts stays."""
    with contextlib.ExitStack() as stack:
        with mock.patch.object(moto.backend_index, "backend_url_patterns", []):
            stack.enter_context(mock_aws(config={"core": {"reset_boto3_session": False}}))
        stack.enter_context(mock.patch.object(moto.core.responses.BaseResponse, "call_action", _refuse_unknown))
        yield


def _refuse_unknown(response, call_action=moto.core.responses.BaseResponse.call_action):
    """Where moto lacks an operation, it raises inside the caller. A server would answer."""
    try:
        return call_action(response)
    except NotImplementedError:
        return 400, {}, '{"__type": "UnknownOperationException"}'


def _once(owner, name, key):
    """Makes a function remember its result for each key. It keeps the arguments too, so that an id stays theirs."""
    original, known = getattr(owner, name), {}

    @functools.wraps(original, updated=())
    def remembering(*args, **kwargs):
        if (found := key(*args, **kwargs)) not in known:
            known[found] = original(*args, **kwargs), args, kwargs
        return known[found][0]

    setattr(owner, name, remembering)
