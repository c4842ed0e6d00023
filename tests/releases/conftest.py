from tests.support.jobs import ibm, service, stand_in
from tests.support.labels import desk, postgres
