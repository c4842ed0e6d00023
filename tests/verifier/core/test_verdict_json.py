"""A verdict as plain data."""

import json

from verifier import verify


def test_to_dict_is_what_the_command_prints(cli, demo):
    printed = cli("verify", demo.run, "--policy", demo.trust["policy"], "--trust", demo.trust["trust"], "--json")
    fields = verify(demo.run, **demo.trust).to_dict()
    assert fields["results"] and fields == json.loads(printed.stdout)
