from tests.support.labels import desk, postgres
