import pytest
import urllib3

from tests.support.standins import Services


@pytest.fixture(autouse=True)
def own_services_only(monkeypatch):
    """No test may pick up this machine's login, or fall back on the public instance."""

    def public(*arguments, **options):
        pytest.fail("The public Sigstore instance was asked for")

    monkeypatch.setattr("sigstore.models.ClientTrustConfig.from_tuf", public)
    monkeypatch.setattr("id._internal.oidc.ambient.detect_gcp", lambda audience: None)
    monkeypatch.setattr(urllib3.Retry, "sleep", lambda *arguments: None)
    logins = ("SIGSTORE_ID_TOKEN", "GITHUB_ACTIONS", "GITLAB_CI", "BUILDKITE", "CIRCLECI")
    for variable in (*logins, "QATTEST_PASSPHRASE", "QATTEST_PIN"):
        monkeypatch.delenv(variable, raising=False)


@pytest.fixture(params=[1, 2], ids=["rekor1", "rekor2"])
def services(request, tmp_path_factory):
    with Services(tmp_path_factory.mktemp("sigstore"), request.param) as running:
        yield running


@pytest.fixture
def instance(tmp_path_factory):
    """For a test in which the log's version does not matter: Rekor v1, as on the public instance."""
    with Services(tmp_path_factory.mktemp("sigstore"), 1) as running:
        yield running


@pytest.fixture
def other_instance(tmp_path_factory):
    with Services(tmp_path_factory.mktemp("other"), 1) as running:
        yield running
