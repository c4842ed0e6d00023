from tests.support.sigstore_fixtures import instance, other_instance, own_services_only, services
