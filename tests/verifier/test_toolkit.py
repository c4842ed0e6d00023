from verifier import toolkit


def test_every_listed_name_exists():
    assert toolkit.__all__
    assert [name for name in toolkit.__all__ if not hasattr(toolkit, name)] == []
