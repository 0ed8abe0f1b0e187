"""What must stay as it is when an event comes late, or a deploy is undone."""

from tests.support.declared import NAME, generated, read, tagged, user_tags


def test_a_delete_while_the_stack_is_being_created_ends_nothing(account, stack):
    stack.deploy(generated())
    stack.status = "CREATE_IN_PROGRESS"

    assert stack.send("Delete", generated(), NAME).ok
    assert read(account) is not None


def test_undoing_a_new_name_leaves_the_old_parameters_tags_alone(account, stack):
    stack.deploy(generated())
    account.ssm.add_tags_to_resource(ResourceType="Parameter", ResourceId=NAME, Tags=tagged(team="theirs"))

    stack.attempt(generated(name="/shop/new", Tags=tagged(team="ours")), then_fail=True, update_back=True)

    assert user_tags(account) == {"team": "theirs"}


def test_too_many_tags_with_the_stacks_are_refused_before_a_write(account, stack):
    stack.deploy(generated())
    stack.tags = {f"tag{number}": "x" for number in range(50)}

    assert "with the stack's it has 50 tags" in stack.refused(generated(2))
    assert account.count("ssm:PutParameter") == 1
